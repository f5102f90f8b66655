"""The metric_query tool."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from tacit.enrichment.subject import StatementSubject
from tacit.text.output import clean, without_empty
from tacit.tools.base import Arguments, Call, Pageable, Result, tool

if TYPE_CHECKING:
    from tacit.metrics.compiler import CompiledQuery
    from tacit.metrics.service import MetricService
    from tacit.query.services import QueryServices

_Name = Annotated[str, Field(min_length=1, max_length=500)]
_Condition = Annotated[str, Field(max_length=4000)]


class MetricArguments(Arguments):
    metrics: list[_Name] = Field(min_length=1, max_length=12)
    by: list[_Name] = Field([], max_length=8, description="COLUMN, TABLE.COLUMN or COLUMN:month.")
    where: _Condition | Annotated[list[_Condition], Field(max_length=20)] = Field(
        [], description="SQL conditions, or names of segments and periods."
    )
    order_by: list[_Name] = Field([], max_length=20, description="NAME or NAME desc.")
    limit: int = Field(0, ge=0, le=10**9)


@dataclass(frozen=True)
class MetricTools:
    _metrics: "MetricService"
    _query: "QueryServices"

    @tool(
        "metric_query",
        "trino",
        "Compute defined metrics by any dimensions. It writes the joins and applies the tables' rules, "
        "so prefer it to SQL for a metric that search found.",
        aliases={
            **dict.fromkeys(("measure", "measures"), "metrics"),
            **dict.fromkeys(("group_by", "dimension", "dimensions"), "by"),
            **dict.fromkeys(("filter", "filters", "segment", "segments", "period"), "where"),
            **dict.fromkeys(("order", "sort", "sort_by"), "order_by"),
        },
    )
    def query(self, call: Call, args: MetricArguments) -> Result:
        from tacit.metrics.request import MetricRequest
        from tacit.tools.trino_rows import rows_result

        where = [args.where] if isinstance(args.where, str) else args.where
        request = MetricRequest(args.metrics, args.by, where, args.order_by, args.limit)
        prepared, compiled = self._metrics.compile(call.caller, request, call.cancellation)
        call.connection = prepared.connection.name
        outcome = self._query.sql.execute(
            call.caller, prepared, limit=args.limit, cancellation=call.cancellation, trace_id=call.id
        )
        rows, pages = rows_result(outcome, unwrap_json=False)
        basis = _basis(compiled)
        served = [each["reference"] for key in ("definitions_used", "rules_applied") for each in basis.get(key, ())]
        pageable = Pageable(pages.count, lambda count: pages.first(count) | basis)
        return Result(rows | basis, subject=StatementSubject(prepared), pageable=pageable, served=served)


def _basis(compiled: "CompiledQuery") -> dict[str, Any]:
    terms = [(each.name, each.summary, each.reference) for each in compiled.metrics]
    terms += [(each.definition.term, each.definition.summary, each.reference) for each in compiled.segments]
    return without_empty(
        sql=compiled.sql,
        definitions_used=[
            {"term": term, "definition": clean(text), "reference": source} for term, text, source in terms
        ],
        rules_applied=[
            {"table": str(table.name), "rule": clean(stored.definition.instruction), "reference": stored.reference}
            for table, stored in compiled.rules
        ],
        joins=list(compiled.joins),
        metric_notes=list(compiled.notes),
    )
