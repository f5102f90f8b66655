"""Juniper, the generated company of the demo and the studies: its files, traps and questions."""

import csv
import itertools
import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from tacit.evals.tasks import Task
from tacit.evals.worlds.company_catalog import catalog_proposals
from tacit.evals.worlds.company_pages import company_pages
from tacit.evals.worlds.company_rows import CATALOG, Rows, generate_rows
from tacit.evals.worlds.company_tasks import HarmlessTrap, company_tasks
from tacit.evals.worlds.company_traps import TRAPS, Trap
from tacit.evals.worlds.markdown import write_pages

DEFAULT_SEED = 1


@dataclass(frozen=True)
class CompanyFiles:
    """What `--data`, `tacit import catalog` and `tacit import pages` take."""

    data: Path
    catalog: Path
    pages: Path


@dataclass(frozen=True)
class Company:
    rows: Rows
    tasks: list[Task]

    def tasks_of(self, trap: Trap) -> list[Task]:
        return [task for task in self.tasks if trap.name in task.trap_classes]

    def write(self, folder: Path, documented: Collection[Trap] = TRAPS) -> CompanyFiles:
        """Write the company under `folder`; its catalog and pages state the facts in `documented` alone."""
        files = CompanyFiles(folder / CATALOG, folder / "catalog.json", folder / "pages")
        for table, records in self.rows.by_table().items():
            _, schema, name = table.split(".")
            (files.data / schema).mkdir(parents=True, exist_ok=True)
            with (files.data / schema / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
                csv.writer(file, lineterminator="\n").writerows([records[0]._fields, *records])
        files.catalog.write_text(json.dumps(catalog_proposals(self.rows, documented), indent=1), encoding="utf-8")
        write_pages(company_pages(documented), files.pages)
        return files


def generate_company(seed: int = DEFAULT_SEED) -> Company:
    """The same seed gives the same company. Rows on which a naive query is right by luck are drawn again."""
    draws = itertools.count(seed * 1000)
    while True:
        rows = generate_rows(next(draws))
        try:
            return Company(rows, company_tasks(rows))
        except HarmlessTrap:
            continue
