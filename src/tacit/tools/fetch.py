"""The `fetch` tool."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pydantic import Field

from tacit.errors import InvalidArguments, MissingArgument
from tacit.tools.base import Arguments, Call, Result, tool

if TYPE_CHECKING:
    from tacit.fetch.fetcher import Fetcher

MAX_REFERENCES = 20
MAX_REFERENCE_CHARACTERS = 1_000


class FetchArguments(Arguments):
    reference: str = Field(default="", description="An mcp: or urn:li: reference, a page slug or a table name")
    references: list[str] = Field(default_factory=list, description="Several at once")
    depth: int = Field(default=0, ge=0, description="Also return pages up to this many links away")
    offset: int = Field(default=0, ge=0, description="Continue a truncated body")


@dataclass(frozen=True)
class FetchTools:
    _fetcher: "Fetcher"

    @tool(
        "fetch",
        "search",
        "Read pages, tables, terms, memories, insights, calls or API operations in full. For a task that spans "
        "pages, pass the top hits with depth 2: `complete` says whether linked pages remain, `beyond` lists them.",
        aliases={
            **dict.fromkeys(("ref", "id", "urn", "uri", "slug", "page", "page_id", "table", "name"), "reference"),
            **dict.fromkeys(("refs", "ids", "urns", "slugs", "pages"), "references"),
            **dict.fromkeys(("hops", "max_depth"), "depth"),
        },
    )
    def fetch(self, call: Call, args: FetchArguments) -> Result:
        references = list(dict.fromkeys(each for each in (args.reference, *args.references) if each.strip()))
        if not references:
            raise MissingArgument(
                "fetch needs a reference.", hint="Pass a search hit's `reference`, a page's slug or a table's name."
            )
        if len(references) > MAX_REFERENCES or max(map(len, references)) > MAX_REFERENCE_CHARACTERS:
            raise InvalidArguments(
                f"fetch takes at most {MAX_REFERENCES} references of {MAX_REFERENCE_CHARACTERS:,} characters each.",
                hint="Fetch the rest in another call.",
            )
        fetched = self._fetcher.fetch(
            call.caller,
            references,
            listed=bool(args.references),
            depth=args.depth,
            offset=args.offset,
            budget=call.budget,
        )
        for how in fetched.resolved:
            call.note_resolved(how)
        return Result(fetched.data, served=fetched.served)
