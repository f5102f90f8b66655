"""What an author states beside a fact's text: its term, SQL, check, query and suggested changes."""

from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Literal, Self

from tacit.catalog.model.definitions import SqlDefinition
from tacit.text.output import without_empty

Part = Literal["term", "definition", "check", "query", "suggested_actions"]


@dataclass(frozen=True, slots=True)
class FactCheck:
    specification: dict[str, Any]
    """What `Check.parse` reads."""
    author_id: str
    """The user whom it runs as."""


@dataclass(frozen=True, slots=True)
class VerifiedQuery:
    sql: str
    question: str = ""
    """Empty where the fact's own text stands for the question."""
    connection: str = ""
    tables: tuple[str, ...] = ()
    """The URNs of the tables that it reads."""

    def to_json(self) -> dict[str, Any]:
        return without_empty(question=self.question, sql=self.sql, connection=self.connection)


@dataclass(frozen=True, slots=True)
class Stated:
    """Each field is a `Part`, and is empty where nothing was stated."""

    term: str = ""
    definition: tuple[SqlDefinition, ...] = ()
    check: FactCheck | None = None
    query: VerifiedQuery | None = None
    suggested_actions: tuple[dict[str, Any], ...] = ()

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        check, query = stored.get("check"), stored.get("query")
        return cls(
            stored.get("term", ""),
            tuple(map(SqlDefinition.from_stored, stored.get("definition", ()))),
            FactCheck(**check) if check else None,
            VerifiedQuery(**query | {"tables": tuple(query["tables"])}) if query else None,
            tuple(stored.get("suggested_actions", ())),
        )

    def to_stored(self) -> dict[str, Any]:
        return without_empty(asdict(self))

    def to_json(self) -> dict[str, Any]:
        """Each part in the form that a capture or an edit takes."""
        definitions = [definition.to_source() for definition in self.definition]
        return without_empty(
            term=self.term,
            definition=definitions[0] if len(definitions) == 1 else definitions,
            check=self.check and self.check.specification,
            query=self.query and self.query.to_json(),
            suggested_actions=list(self.suggested_actions),
        )

    @property
    def parts(self) -> list[str]:
        return [part.name for part in fields(self) if getattr(self, part.name)]

    def only(self, parts: Collection[str]) -> "Stated":
        return Stated(**{part: getattr(self, part) for part in self.parts if part in parts})

    def without(self, parts: Collection[str]) -> "Stated":
        return self.only(set(self.parts).difference(parts))

    def __or__(self, newer: "Stated") -> "Stated":
        return replace(self, **{part: getattr(newer, part) for part in newer.parts})
