"""The files of a knowledge folder. Their keys are a public format: add to them, and never rename one.

knowledge.yaml   the format's version, the rival definitions, and stewards' decisions on inferred links
pages/           each page's own text, as Markdown
facts/           one file for each applied fact
applied/         one file for each table or page, with what reviewers placed on it, in order
"""

import hashlib
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from tacit.catalog.model.overlay import OverlayKind
from tacit.errors import InvalidArguments
from tacit.memory.model import MAX_CONTENT, MIN_CONTENT, Kind, LinkOrigin
from tacit.text.terms import MAX_TERM_LENGTH
from tacit.text.yaml_text import read_yaml, write_yaml
from tacit.textfile import read_text

MANIFEST, PAGES, FACTS, APPLIED = "knowledge.yaml", "pages", "facts", "applied"
PAGE_PROVENANCE = "tacit_provenance"
"""The key of a page's front matter that holds its `PageProvenance`."""

_MAX_FILE_BYTES = 16 * 2**20

Id = Annotated[str, Field(pattern=r"^[0-9A-Za-z_]{1,64}$")]
Moment = Annotated[datetime, AfterValidator(lambda at: at if at.tzinfo else at.replace(tzinfo=UTC))]
Json = dict[str, Any]


class _Document(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, coerce_numbers_to_str=True)

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.parse(read_yaml(read_text(path, max_bytes=_MAX_FILE_BYTES)))

    @classmethod
    def parse(cls, values: object) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
            raise InvalidArguments(f"{'.'.join(map(str, problem['loc'])) or 'The file'}: {problem['msg']}.") from None

    def to_json(self) -> Json:
        return self.model_dump(mode="json", exclude_defaults=True)

    def to_text(self) -> str:
        return write_yaml(self.to_json())


class RivalEntry(_Document):
    term: str
    reference: str


class LinkDecision(_Document):
    """A steward confirmed or dismissed the link between a page's passage and a table."""

    page: str
    passage: str
    urn: str
    confirmed: bool
    decided_by: str
    decided_at: Moment


class KnowledgeManifest(_Document):
    format: Literal[1]
    rivals: list[RivalEntry] = []
    links: list[LinkDecision] = []


class PageProvenance(_Document):
    origin: Literal["authored", "reviewed"]
    created_by: str
    created_email: str
    created_at: Moment
    updated_by: str
    updated_at: Moment


class FilingEntry(_Document):
    urn: str
    origin: LinkOrigin = LinkOrigin.AUTHOR
    reason: str = ""
    columns: list[str] = []


class FactProvenance(_Document):
    taught_by: str
    author_id: str
    persona: str = ""
    taught_at: Moment
    calls: list[str] = []
    worded_by: str
    worded_at: Moment
    approved_by: str | None = None
    approver_id: str | None = None
    approved_at: Moment | None = None
    applied_by: str | None = None
    applied_at: Moment | None = None
    self_applied: bool = False
    changeset: Id | None = None


class FactFile(_Document):
    """Only `text` is needed. Without `kind`, its term and filing are derived as for a capture."""

    id: Id | None = None
    text: str = Field(min_length=MIN_CONTENT, max_length=MAX_CONTENT)
    kind: Kind | None = None
    term: str = Field("", max_length=MAX_TERM_LENGTH)
    term_is_stated: bool = False
    certainty: Literal["guessed", "plain", "explicit"] = "guessed"
    scope: str = ""
    filed_on: list[FilingEntry] = []
    never_filed_on: list[str] = []
    definition: Json | list[Json] | None = None
    check: Json | None = None
    query: Json | None = None
    suggested_actions: list[Json] = []
    related_columns: list[Json] = []
    type: Literal["business_knowledge", "schema_entity", "operational_rule"] = "business_knowledge"
    dimension: str = "knowledge"
    category: str = "business_context"
    confidence: Literal["high", "medium", "low"] = "medium"
    source: str = "user"
    stale: str | None = None
    replaces: list[Id] = []
    """The applied facts that it took the place of."""
    provenance: FactProvenance | None = None


class AppliedChange(_Document):
    """A placement. `facts` has, for each fact behind it, the digest of the text that it was written for."""

    id: str = Field(pattern=r"^[0-9A-Za-z_]{1,64}-\d{1,4}$")
    kind: OverlayKind | Literal["page"]
    part: str
    value: str = ""
    column: str | None = None
    name: str = ""
    detail: str = ""
    replace: bool = False
    section: str = ""
    title: str = ""
    summary: str = ""
    tags: list[str] = []
    references: list[str] = []
    facts: dict[Id, str] = {}
    applied_by: str
    applied_at: Moment
    approved_by: str = ""


class AppliedFile(_Document):
    """It has a `target`, which is a URN, or a `page`, which is a slug."""

    target: str = ""
    page: str = ""
    changes: list[AppliedChange]


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def yaml_files(folder: Path) -> list[Path]:
    paths = (path for path in folder.rglob("*") if path.suffix.lower() in (".yaml", ".yml"))
    return sorted(path for path in paths if path.is_file() and not path.name.startswith("."))
