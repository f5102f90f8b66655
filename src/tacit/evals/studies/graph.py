"""Documents whose facts lie several links apart, in wikis of growing size, with and without links and search."""

import itertools

from tacit.errors import InvalidArguments
from tacit.evals.plan import WIKI_SIZES, Plan
from tacit.evals.runner import AttemptRunner, TaskSet
from tacit.evals.sites import Sites
from tacit.evals.studies.base import Study
from tacit.evals.tasks import Task
from tacit.evals.worlds.markdown import write_pages
from tacit.evals.worlds.wiki import MOST_PAGES, PROCEDURE_PAGES, generate_wiki


def _name(size: int, linked: bool, search: bool) -> str:
    return f"{size:,} {'linked' if linked else 'stripped'}, {'search' if search else 'no search'}"


def _with_a_start(task: Task) -> Task:
    return task.model_copy(update={"prompt": f"{task.prompt} Start from mcp:knowledge_page:{task.id}."})


class GraphStudy(Study):
    def __init__(self, plan: Plan) -> None:
        self._seed = plan.seed
        self._sizes = sorted(set(plan.sizes or WIKI_SIZES))
        if self._sizes[0] < PROCEDURE_PAGES or self._sizes[-1] > MOST_PAGES:
            raise InvalidArguments(f"--sizes must be from {PROCEDURE_PAGES} to {MOST_PAGES:,} pages.")
        tasks = generate_wiki(PROCEDURE_PAGES, plan.seed, linked=True).tasks
        self._exams = {
            cell: TaskSet(_name(*cell), list(tasks))
            if cell[2]
            else TaskSet(_name(*cell), [_with_a_start(task) for task in tasks], hidden_tools=("search",))
            for cell in itertools.product(self._sizes, (False, True), (False, True))
        }
        self.task_sets = list(self._exams.values())
        self.headline = [_name(size, True, True) for size in self._sizes]
        self.comparisons = [
            (_name(size, False, search), _name(size, True, search)) for size in self._sizes for search in (False, True)
        ]

    def conduct(self, runner: AttemptRunner, sites: Sites) -> None:
        for linked in (True, False):
            task_sets = {size: [self._exams[size, linked, search] for search in (False, True)] for size in self._sizes}
            sizes = [size for size in self._sizes if runner.pending(*task_sets[size])]
            if not sizes:
                continue
            pages = generate_wiki(sizes[-1], self._seed, linked=linked).pages
            site = sites.scratch(None)
            with site.serving(strangers=sum(len(runner.pending(*task_sets[size])) for size in sizes)) as server:
                for loaded, size in itertools.pairwise([0, *sizes]):
                    folder = sites.folder()
                    write_pages(pages[loaded:size], folder)
                    site.run("import", "pages", folder)
                    for task_set in task_sets[size]:
                        runner.run_attempts(server, task_set)
