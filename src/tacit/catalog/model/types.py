"""What the catalog knows, as its readers see it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from tacit.references import TableName

MatchMethod = Literal["alias", "column_lineage", "name_exact", "name_transformed"]
JoinSource = Literal["declared", "observed", "inferred"]
Cardinality = Literal["one_to_one", "many_to_one", "one_to_many", "many_to_many", "unknown"]

MAX_LINEAGE_DEPTH = 5
_MAX_OBSERVATIONS_SHOWN = 4
PERSONAL_TAGS = ("pii", "personal")
SENSITIVE_TAGS = ("sensitive", "confidential", "restricted", "secret")


@dataclass(frozen=True, slots=True)
class Label:
    """A tag, glossary term, domain or data product, as attached to something."""

    urn: str
    name: str
    description: str = ""


@dataclass(frozen=True, slots=True)
class Owner:
    urn: str
    type: Literal["user", "group"]
    name: str = ""
    email: str = ""


@dataclass(frozen=True, slots=True)
class Link:
    url: str
    label: str = ""


@dataclass(frozen=True, slots=True)
class Deprecation:
    note: str = ""
    actor: str = ""
    decommission_at: datetime | None = None
    replacement_urn: str | None = None
    replacement: str | None = None
    """The qualified name of the table to use instead."""


@dataclass(frozen=True, slots=True)
class Incident:
    urn: str
    title: str
    type: str = "CUSTOM"
    description: str = ""
    state: str = "ACTIVE"
    created_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class AssertionResult:
    assertion_urn: str
    type: str
    status: str
    """PASSING, FAILING, ERROR, or UNKNOWN before its first run."""


@dataclass(frozen=True, slots=True)
class DataContract:
    status: str
    """FAILING if any assertion is, PASSING if all are, and otherwise the contract's own state: ACTIVE or PENDING."""
    assertion_results: tuple[AssertionResult, ...] = ()


@dataclass(frozen=True, slots=True)
class SavedQuery:
    urn: str
    statement: str
    name: str = ""
    description: str = ""
    source: str = ""
    table_urns: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class ColumnValues:
    """The values of a column that has few. `complete` means that there are no others."""

    values: tuple[str, ...]
    complete: bool
    observed_at: datetime | None
    source: Literal["scan", "sample", "statistics", "profile", "declared"]


@dataclass(frozen=True, slots=True)
class ValueRange:
    """The lowest and highest value in a column, as text: ISO for a date or time."""

    low: str
    high: str
    complete: bool
    observed_at: datetime | None
    source: Literal["scan", "sample", "statistics", "profile"]


@dataclass(frozen=True, slots=True)
class Observation:
    """What a table's rows suggest about how to read it. Nobody has reviewed it."""

    kind: Literal["snapshot", "versions", "change_feed", "soft_delete", "placeholder"]
    column: str
    key: tuple[str, ...]
    """The columns whose values have several rows each."""
    text: str
    """A clause that gives the evidence."""
    rule: Mapping[str, Any]
    """What would follow from it: an entry of `definitions`, less its `table`."""
    grain: str = ""
    """For snapshots: how often one is taken, such as MONTH."""

    @property
    def is_distinctive(self) -> bool:
        """Daily totals look like snapshots, and a rare event's date like a soft delete. The rest have no such twin."""
        return self.kind not in ("snapshot", "soft_delete")

    def rests_on(self, names: Collection[str]) -> bool:
        return any(name.lower() in names for name in (self.column, *self.key))


@dataclass(frozen=True, slots=True)
class Inheritance:
    """The upstream column that an undocumented column took its notes from."""

    source_dataset: str
    source_column: str
    hops: int
    match_method: MatchMethod


@dataclass(frozen=True, slots=True)
class Field:
    """What a schema says of a column, apart from its labels."""

    name: str
    """A nested field has its whole dotted path here, and `nested` set."""
    type: str = ""
    description: str = ""
    nullable: bool = True
    nested: bool = False
    field_path: str = ""
    """DataHub's own spelling of the path, which a write to DataHub must use."""
    properties: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Column(Field):
    tags: tuple[Label, ...] = ()
    terms: tuple[Label, ...] = ()
    values: ColumnValues | None = None
    range: ValueRange | None = None
    """Of dates or times."""
    number_range: ValueRange | None = None
    unique: bool | None = None
    """Whether no value repeats; None where that is not known."""
    inherited_from: Inheritance | None = None
    unit: str = ""
    """As the catalog states it. `units_of` adds the units that pages and facts declare."""
    personal: str = ""
    """The kind of personal data that its name or the form of its values suggests, such as `phone numbers`."""
    masked: bool = False
    """Whether its values are masked for the caller who read it."""

    @property
    def is_pii(self) -> bool:
        return is_marked((*self.tags, *self.terms), PERSONAL_TAGS)

    @property
    def is_sensitive(self) -> bool:
        return is_marked((*self.tags, *self.terms), SENSITIVE_TAGS)

    @property
    def is_untagged_personal(self) -> bool:
        return bool(self.personal) and not (self.is_pii or self.is_sensitive)


@dataclass(frozen=True, slots=True)
class ForeignKey:
    columns: tuple[str, ...]
    target_urn: str
    target_columns: tuple[str, ...]
    name: str = ""


@dataclass(frozen=True, slots=True)
class ColumnLineage:
    """`column` of the table that holds this is computed from a column of an upstream table."""

    column: str
    upstream_urn: str
    upstream_column: str
    transform: str = ""


@dataclass(frozen=True, slots=True)
class Location:
    """Where a table can be queried."""

    connection: str
    catalog: str
    schema: str
    table: str

    @property
    def name(self) -> TableName:
        return TableName(self.catalog, self.schema, self.table)


@dataclass(frozen=True, slots=True)
class Storage:
    """Where a dataset lies in S3."""

    bucket: str
    prefix: str = ""
    connection: str | None = None


@dataclass(frozen=True, slots=True)
class Table:
    """A table, view or S3 dataset, with what every source says about it."""

    urn: str
    """Stable whatever is imported later: file things under this."""
    name: str
    """`catalog.schema.table` as Trino has it, or the dataset's name if it has no such form."""
    platform: str = "trino"
    aliases: tuple[str, ...] = ()
    """Other URNs by which sources know this table."""
    source_urn: str | None = None
    """The URN as DataHub or a metadata file spells it, if either describes the table."""
    location: Location | None = None
    live: bool = False
    """Whether a crawl found it. Otherwise `location` is only where its name points."""
    read_notes: Mapping[str, str] = field(default_factory=dict)
    """The ends of descriptions that say how its file was read, by column name or "". They may quote its rows."""
    sampled: bool = False
    """Whether sampling has been tried since it last changed."""
    connections: tuple[str, ...] = ()
    storage: Storage | None = None
    description: str = ""
    columns: tuple[Column, ...] = ()
    primary_key: tuple[str, ...] = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    sub_types: tuple[str, ...] = ()
    view_definition: str = ""
    owners: tuple[Owner, ...] = ()
    tags: tuple[Label, ...] = ()
    terms: tuple[Label, ...] = ()
    domain: Label | None = None
    data_products: tuple[Label, ...] = ()
    properties: Mapping[str, str] = field(default_factory=dict)
    structured_properties: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    property_titles: Mapping[str, str] = field(default_factory=dict)
    """The display names of those structured properties that have one."""
    links: tuple[Link, ...] = ()
    deprecation: Deprecation | None = None
    incidents: tuple[Incident, ...] = ()
    """Active ones only."""
    contract: DataContract | None = None
    saved_queries: tuple[SavedQuery, ...] = ()
    upstreams: tuple[str, ...] = ()
    column_lineage: tuple[ColumnLineage, ...] = ()
    derived_from: tuple[str, ...] = ()
    """URNs of the tables it is made from: its upstreams, or else those its description names so."""
    row_count: int | None = None
    observations: tuple[Observation, ...] = ()
    last_modified: datetime | None = None
    sources: tuple[str, ...] = ()
    """Who describes it: `crawl`, `file`, `dbt:<project>`, `datahub:<connection>`."""
    candidates: tuple[str, ...] = ()
    """URNs of catalog entries that may describe it, none of which was used for that reason."""
    knowledge: tuple[str, ...] = ()
    """References of the promoted facts whose text it includes."""

    @property
    def urns(self) -> tuple[str, ...]:
        """Every URN that a page or a fact may have cited for this table."""
        return (self.urn, *self.aliases)

    @property
    def short_name(self) -> str:
        if self.location:
            return self.location.table
        return self.name.rstrip("/").rpartition("/" if self.storage else ".")[2]

    @property
    def observed(self) -> str:
        """Its first few observations, on one line."""
        return "; ".join(each.text for each in self.observations[:_MAX_OBSERVATIONS_SHOWN])

    def column(self, name: str) -> Column | None:
        """The column of that name or field path, in any letter case."""
        folded = name.lower()
        return next((c for c in self.columns if folded in (c.name.lower(), c.field_path.lower())), None)

    def is_unique(self, columns: Iterable[str]) -> bool | None:
        """Whether these columns together identify a row; None where that is not known."""
        names = {name.lower() for name in columns}
        known = [c.unique for c in self.columns if c.name.lower() in names]
        if len(names) == 1 and known and known[0] is not None:
            return known[0]
        key = {name.lower() for name in self.primary_key}
        if any(known) or (key and key <= names):
            return True
        return False if names < key else None


@dataclass(frozen=True, slots=True)
class Join:
    """A way to join two tables. Where one side is a key, that side is the right one."""

    left_urn: str
    left: str
    left_columns: tuple[str, ...]
    right_urn: str
    right: str
    right_columns: tuple[str, ...]
    source: JoinSource
    left_unique: bool | None = None
    right_unique: bool | None = None
    observed_at: datetime | None = None

    @property
    def cardinality(self) -> Cardinality:
        if self.right_unique:
            return "one_to_one" if self.left_unique else "many_to_one"
        if self.left_unique:
            return "one_to_many"
        known = self.left_unique is not None and self.right_unique is not None
        return "many_to_many" if known else "unknown"

    @property
    def condition(self) -> str:
        """`orders.customer_id = customers.id`"""
        left, right = self.left.rpartition(".")[2], self.right.rpartition(".")[2]
        if left == right:
            left, right = self.left, self.right
        pairs = zip(self.left_columns, self.right_columns, strict=True)
        return " AND ".join(f"{left}.{one} = {right}.{other}" for one, other in pairs)


@dataclass(frozen=True, slots=True)
class Entity:
    """A glossary term, data product, domain, tag or other entry that is not a table."""

    urn: str
    kind: str
    """DataHub's entity type: `glossaryTerm`, `dataProduct`, `domain`, `tag`, `query`…"""
    name: str
    description: str = ""
    synonyms: tuple[str, ...] = ()
    parent: Label | None = None
    domain: Label | None = None
    owners: tuple[Owner, ...] = ()
    properties: Mapping[str, str] = field(default_factory=dict)
    table_urns: tuple[str, ...] = ()
    """A product's assets, a query's subjects, or the tables that carry a term, tag or domain."""
    statement: str = ""
    deprecation: Deprecation | None = None
    knowledge: tuple[str, ...] = ()


def is_marked(labels: Iterable[Label], words: Iterable[str]) -> bool:
    """Whether a label names one of the words, and does not deny it as `non_pii` does."""
    names = [label.name.lower().replace("-", "_").replace(" ", "_") for label in labels]
    return bool(names) and any(
        word in name and not any(f"{no}{word}" in name for no in ("non_", "not_", "no_", "non"))
        for word in words
        for name in names
    )
