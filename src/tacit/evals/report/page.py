"""Writes a run's report: one HTML page that loads nothing, and the same figures as JSON."""

from importlib.resources import files
from pathlib import Path

import jinja2
from pydantic import TypeAdapter

from tacit.evals.report import tables
from tacit.evals.report.summary import Summary
from tacit.text.output import without_empty

_MEANINGS = {
    "delivery": (
        "Delivery is the share of tasks for which the server sent every needed fact, and nothing that it should "
        "hold back, after one search and the naive call. No model took part, so it says nothing of answers."
    ),
    "accuracy": "Accuracy is the share of tasks that this agent answered correctly. It holds for this agent alone.",
    "replayed accuracy": "Recorded calls were sent again, and the recorded answers graded. No model took part.",
}


def write_report(summary: Summary, folder: Path) -> Path:
    manifest, plan = summary.manifest, summary.manifest.plan
    about = {
        "Agent": plan.agent,
        "Model": plan.model,
        "Client": manifest.client,
        "Server": f"Tacit {manifest.version}",
        "Commit": manifest.commit,
        "Commit of the working folder": manifest.project_commit != manifest.commit and manifest.project_commit,
        "Started": manifest.started_at,
        "Seed": str(plan.seed),
        "Repeats": plan.repeats,
        "Task hash": manifest.task_hash,
        "Search": ", ".join(manifest.rankings),
        "Switched on": ", ".join(name for name, on in manifest.switches.items() if on),
        "Switched off": ", ".join(name for name, on in manifest.switches.items() if not on),
    }
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    environment.filters["percent"] = tables.percent
    template = environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    page = template.render(
        title=plan.study.replace("-", " ").capitalize(),
        summary=summary,
        meaning=_MEANINGS[manifest.measure],
        verdict=tables.verdict(summary),
        tables=[tables.overview(summary), *tables.breakdowns(summary), *tables.failures(summary)],
        about=without_empty(about),
    )
    (folder / "summary.json").write_bytes(TypeAdapter(Summary).dump_json(summary, indent=2))
    path = folder / "report.html"
    path.write_text(page, encoding="utf-8")
    return path
