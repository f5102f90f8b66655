"""What to document next, read from the audit log. It quotes other people's searches, so it is for administrators."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice
from typing import Any

from tacit.access.caller import Caller
from tacit.audit.queries import AuditFilter, AuditQueries
from tacit.catalog.catalog import Catalog
from tacit.clock import rfc3339
from tacit.errors import Unauthorized
from tacit.search.request import SearchRequest
from tacit.search.search import Search

_CALLS_READ = 50_000
# How many of the commonest entries are looked at again for each one that is wanted.
_RECHECKED_PER_ENTRY = 3


@dataclass
class _Tally:
    subject: str
    evidence: str
    last_seen: datetime
    count: int = 0
    users: set[str] = field(default_factory=set)

    def to_json(self, key: str) -> dict[str, Any]:
        counts = {"count": self.count, "users": len(self.users), "last_seen": rfc3339(self.last_seen)}
        return {key: self.subject, **({"evidence": self.evidence} if self.evidence else {}), **counts}


class Gaps:
    def __init__(self, audit: AuditQueries, catalog: Catalog, search: Search) -> None:
        self._audit = audit
        self._catalog = catalog
        self._search = search

    def report(self, caller: Caller, start: datetime, end: datetime | None = None, limit: int = 20) -> dict[str, Any]:
        """Commonest first. A gap that has been filled since is left out."""
        if not caller.is_admin:
            raise Unauthorized("The gaps report is for administrators.")
        tallies = self._tallies(AuditFilter(start=start, end=end, source="mcp"))

        # What the administrator alone is given, such as a private memory, fills no one else's gap.
        anyone = replace(caller, user_id=Caller.system().user_id)

        def still(kind: str, is_open: Callable[[_Tally], object]) -> Iterable[_Tally]:
            return islice(filter(is_open, tallies[kind][: limit * _RECHECKED_PER_ENTRY]), limit)

        def finds_nothing(tally: _Tally) -> bool:
            return not self._search.search(anyone, SearchRequest(intent=tally.subject)).data["count"]

        def is_undefined(tally: _Tally) -> bool:
            return bool(self._search.search(anyone, SearchRequest(intent=f'the "{tally.subject}"')).undefined)

        tables = self._catalog.tables(caller, [tally.subject for tally in tallies["table"][:1000]])
        bare = [tally for tally in tallies["table"] if (table := tables.get(tally.subject)) and not table.description]
        return {
            "empty_searches": [tally.to_json("intent") for tally in still("empty_search", finds_nothing)],
            "undefined_terms": [tally.to_json("term") for tally in still("undefined_term", is_undefined)],
            "repeated_warnings": [tally.to_json("code") for tally in still("warning", lambda tally: tally.count > 1)],
            "undescribed_tables": [
                tally.to_json("urn") | {"table": tables[tally.subject].name} for tally in bare[:limit]
            ],
        }

    def _tallies(self, window: AuditFilter) -> dict[str, list[_Tally]]:
        tallies: dict[tuple[str, str, str], _Tally] = {}
        for finding, user_id, moment in self._audit.findings(window, _CALLS_READ):
            key = (finding.kind, " ".join(finding.subject.casefold().split()), finding.evidence)
            tally = tallies.setdefault(key, _Tally(finding.subject, finding.evidence, moment))
            tally.count += 1
            tally.users.add(user_id)
        by_kind = defaultdict(list)
        for (kind, _, _), tally in sorted(tallies.items(), key=lambda item: -item[1].count):
            by_kind[kind].append(tally)
        return by_kind
