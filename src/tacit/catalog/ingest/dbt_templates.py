"""Reads the Jinja in which dbt writes a metric's filters and a saved query: `{{ Dimension('order__status') }}`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from tacit.errors import InvalidArguments
from tacit.sql.fragments import without_comments

_JINJA = SandboxedEnvironment(undefined=StrictUndefined)


@dataclass(frozen=True)
class TemplateName:
    """What `Dimension(...)` and its like give. Its methods are dbt's, and as text it is SQL."""

    name: str
    granularity: str = ""
    part: str = ""
    is_descending: bool = False

    def grain(self, time_granularity: str) -> "TemplateName":
        return replace(self, granularity=time_granularity.lower())

    def date_part(self, date_part_name: str) -> "TemplateName":
        return replace(self, part=date_part_name.lower())

    def descending(self, is_descending: bool) -> "TemplateName":
        return replace(self, is_descending=is_descending)

    @property
    def as_dimension(self) -> str:
        """As `metric_query` takes it in `by`."""
        return f"{self.name}:{self.granularity}" if self.granularity else self.name

    def __str__(self) -> str:
        if self.part:
            return f"extract({self.part} FROM {self.name})"
        return f"date_trunc('{self.granularity}', {self.name})" if self.granularity else self.name


@dataclass
class TemplateReader:
    """`names` collects the dimensions and entities that the templates name."""

    names: list[str] = field(default_factory=list)

    def condition(self, template: str) -> str:
        try:
            return without_comments(_JINJA.from_string(template).render(self._functions()))
        except (TemplateError, TypeError) as error:
            raise InvalidArguments(f"its filter can't be read ({error})") from error

    def item(self, text: str) -> TemplateName:
        """An entry of a saved query's `group_by` or `order_by`."""
        if "(" not in text:
            return self._dimension(text)
        try:
            found = _JINJA.compile_expression(text)(self._functions())
        except (TemplateError, TypeError) as error:
            raise InvalidArguments(f"{text} can't be read ({error})") from error
        if not isinstance(found, TemplateName) or found.part:
            raise InvalidArguments(f"{text} is no dimension or time grain")
        return found

    def _functions(self) -> dict[str, Any]:
        return {"Dimension": self._dimension, "Entity": self._dimension, "TimeDimension": self._time, "Metric": _metric}

    def _dimension(self, name: str, entity_path: Sequence[str] = ()) -> TemplateName:
        self.names.append("__".join([*entity_path, name]).lower())
        return TemplateName(self.names[-1])

    def _time(
        self,
        time_dimension_name: str,
        time_granularity_name: str = "",
        entity_path: Sequence[str] = (),
        date_part_name: str = "",
    ) -> TemplateName:
        return self._dimension(time_dimension_name, entity_path).grain(time_granularity_name).date_part(date_part_name)


def _metric(metric_name: str, group_by: Sequence[str] = ()) -> TemplateName:
    if group_by:
        raise InvalidArguments(f"it filters on another metric, {metric_name}")
    return TemplateName(metric_name)
