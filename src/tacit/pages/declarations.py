"""Handing a page's check and executable definitions to the services that keep them."""

from dataclasses import dataclass

from tacit.access.caller import Caller
from tacit.catalog.model.definitions import SqlDefinition
from tacit.claims.check import Check
from tacit.claims.claims import Claims
from tacit.claims.model import CheckOutcome
from tacit.definitions.registry import Definitions
from tacit.errors import Conflict
from tacit.pages.drafts import check_of, definitions_of
from tacit.pages.model import PageDraft
from tacit.pages.records import PageRecord, PageRecords
from tacit.store.engine import Store
from tacit.store.jobs import Job, Jobs

_VALIDATE_JOB = "pages.definitions"


@dataclass(frozen=True)
class Declared:
    """What a draft declares anew, with what the engine said of it."""

    check: Check | None
    outcome: CheckOutcome | None
    definitions: list[SqlDefinition]
    validated: list[SqlDefinition]


class Declarations:
    def __init__(
        self, store: Store, jobs: Jobs, records: PageRecords, claims: Claims, definitions: Definitions
    ) -> None:
        self._store = store
        self._jobs = jobs
        self._records = records
        self._claims = claims
        self._definitions = definitions
        jobs.handle(_VALIDATE_JOB, self._validate_restored)

    def prepare(self, caller: Caller, draft: PageDraft, before: PageDraft | None) -> Declared:
        """Run a new check and validate new definitions. An unchanged check stays its first author's."""
        check, definitions = _declared(draft)
        old_check, old_definitions = _declared(before)
        check = None if check == old_check else check
        definitions = [] if definitions == old_definitions else definitions
        validated = list(self._definitions.validate(caller, definitions)) if definitions else []
        return Declared(check, self._claims.observe(caller, check) if check else None, definitions, validated)

    def commit(self, caller: Caller, record: PageRecord, current: PageRecord | None, declared: Declared) -> None:
        check, definitions = _declared(record.draft)
        old_check, old_definitions = _declared(current.draft if current else None)
        if check not in (None, old_check, declared.check) or definitions not in (
            [],
            old_definitions,
            declared.definitions,
        ):
            raise Conflict("The page's front matter changed meanwhile; nothing was saved.", hint="Save it again.")
        if check != old_check:
            self._replace_check(caller, record, check, declared.outcome)
        if definitions != old_definitions:
            self._definitions.remove(record.reference)
            if definitions:
                self._definitions.put(record.reference, declared.validated)

    def restore(self, caller: Caller, record: PageRecord, current: PageRecord | None) -> None:
        """As `commit`, inside a transaction that may not wait for the engine: jobs ask it afterwards."""
        check, definitions = _declared(record.draft)
        old_check, old_definitions = _declared(current.draft if current else None)
        if check != old_check:
            self._replace_check(caller, record, check, None)
        if definitions != old_definitions:
            self._definitions.remove(record.reference)
            self._jobs.enqueue(_VALIDATE_JOB, record.id)

    def remove(self, record: PageRecord) -> None:
        self._claims.detach(record.reference)
        self._definitions.remove(record.reference)

    def _replace_check(
        self, caller: Caller, record: PageRecord, check: Check | None, outcome: CheckOutcome | None
    ) -> None:
        if check:
            self._claims.attach(record.reference, check, caller.user_id, outcome)
        else:
            self._claims.detach(record.reference)

    def _validate_restored(self, job: Job) -> None:
        record = self._records.by_id([job.key]).get(job.key)
        if record is None or not (definitions := definitions_of(record.properties)):
            return
        validated = self._definitions.validate(Caller.system(), definitions)
        with self._store.write():
            current = self._records.by_id([job.key]).get(job.key)
            if current and definitions_of(current.properties) == definitions:
                self._definitions.put(record.reference, validated)


def _declared(draft: PageDraft | None) -> tuple[Check | None, list[SqlDefinition]]:
    properties = (draft.properties if draft else None) or {}
    return check_of(properties), definitions_of(properties)
