"""Which facts a caller may know of: none that is filed on something barred, or whose SQL reads a barred table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tacit.access.caller import Caller
from tacit.catalog.access import Access
from tacit.memory.model import Fact, LinkOrigin, Revision
from tacit.memory.stated import Stated

Wording = tuple[Fact, Revision]


@dataclass(frozen=True)
class FactVisibility:
    access: Access

    def is_limited(self, caller: Caller) -> bool:
        return self.access.is_limited(caller)

    def hidden(self, caller: Caller, revisions: Iterable[Revision]) -> set[str]:
        """The links of these revisions that the caller is barred from."""
        return self.access.barred_among(caller, {link.urn for revision in revisions for link in revision.links})

    def visible(self, caller: Caller, found: Sequence[Fact]) -> list[Fact]:
        """Judged by their latest revisions."""
        return [fact for fact, _ in self.visible_wordings(caller, [(fact, fact.latest) for fact in found])]

    def visible_wordings(self, caller: Caller, found: Sequence[Wording]) -> list[Wording]:
        hidden = self.hidden(caller, (revision for _, revision in found))
        return [(fact, revision) for fact, revision in found if self._may_see(caller, fact, revision, hidden)]

    def _may_see(self, caller: Caller, fact: Fact, revision: Revision, hidden: set[str]) -> bool:
        # The source of a derived table is not what the fact is about, and authors know what they typed.
        own = fact.author_id == caller.user_id
        harmless = (LinkOrigin.LINEAGE, LinkOrigin.UNKNOWN) if own else (LinkOrigin.LINEAGE,)
        if any(link.urn in hidden and link.origin not in harmless for link in revision.links):
            return False
        return all(self._allows(caller, each, own=own) for each in (revision.stated, revision.unconfirmed))

    def _allows(self, caller: Caller, stated: Stated, *, own: bool) -> bool:
        suggested = () if own else (str(action.get("query_sql") or "") for action in stated.suggested_actions)
        return (
            self.access.allows_definitions(caller, stated.definition)
            and not (stated.query and self.access.barred_among(caller, stated.query.tables))
            and all(self.access.allows_sql(caller, sql) for sql in suggested)
        )
