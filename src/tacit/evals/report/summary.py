"""The figures of one run. Runs are summarised one at a time, so different agents and clients are never pooled."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import fmean, median

from tacit.evals.runs import Attempt, Manifest, Run
from tacit.evals.statistics import Estimate, paired_difference, pass_all, rate

# Row name -> condition -> rate.
Grid = dict[str, dict[str, Estimate]]


@dataclass(frozen=True)
class ConditionSummary:
    """`calls`, `characters` and `context_tokens` are medians over attempts; `errors` and `out_of_calls` are totals."""

    name: str
    score: Estimate | None
    pass_k: float | None
    facts_delivered: float | None
    calls_to_facts: float | None
    searches_per_fact: float | None
    calls: float
    characters: float
    context_tokens: float
    errors: int
    out_of_calls: int
    attempts: int


@dataclass(frozen=True)
class PairedDifference:
    before: str
    after: str
    gain: Estimate


@dataclass(frozen=True)
class Summary:
    manifest: Manifest
    conditions: list[ConditionSummary]
    by_suite: Grid
    by_trap: Grid
    observed: dict[str, Grid]
    differences: list[PairedDifference]
    headline: Estimate | None
    misses: list[Attempt]
    failed_probes: list[Attempt]
    lost: list[Attempt]
    unmeasured: int
    tables_only: int
    not_run: int
    cost: float
    tokens: Counter[str]

    @property
    def below_threshold(self) -> bool:
        """A run that measured nothing meets no threshold."""
        threshold = self.manifest.plan.threshold
        return threshold is not None and (self.headline is None or self.headline.value < threshold)


def task_scores(attempts: Iterable[Attempt]) -> dict[str, float]:
    """Each task's mean score over its repeats."""
    graded = [attempt for attempt in attempts if attempt.possible and not attempt.lost]
    by_task = _grouped(graded, lambda attempt: [attempt.task])
    return {task: fmean(one.earned / one.possible for one in tries) for task, tries in by_task.items()}


def summarise(run: Run) -> Summary:
    manifest, seed = run.manifest, run.manifest.plan.seed
    everything = list(run.attempts.values())
    made = [attempt for attempt in everything if not attempt.lost]
    grouped = _grouped(made, lambda attempt: [attempt.condition])
    by_condition = {name: grouped[name] for name in manifest.conditions if name in grouped}
    scores = {name: task_scores(attempts) for name, attempts in by_condition.items()}
    gains = {
        pair: paired_difference(scores.get(pair[0], {}), scores.get(pair[1], {}), seed) for pair in manifest.comparisons
    }
    headline = list(task_scores(attempt for attempt in made if attempt.condition in manifest.headline).values())
    observations = dict.fromkeys(name for attempt in made for name in attempt.observed)
    misses = [attempt for attempt in made if attempt.earned < attempt.possible]
    # An agent's errors are its own; the probe's are faults in the task file.
    probes = made if manifest.measure == "delivery" else []
    # That a table arrived says nothing of a trap's fact.
    on_traps = [one for one in made if not (one.tables_only and manifest.measure == "delivery")]
    return Summary(
        manifest=manifest,
        conditions=[_condition(name, attempts, manifest) for name, attempts in by_condition.items()],
        by_suite=_grid(made, lambda attempt: [attempt.suite], seed),
        by_trap=_grid(on_traps, lambda attempt: attempt.traps, seed),
        observed={name: _grid(_scored_by(name, made), lambda one: [one.suite], seed) for name in observations},
        differences=[PairedDifference(*pair, gain) for pair, gain in gains.items() if gain],
        headline=rate(headline, seed) if headline else None,
        misses=[attempt for attempt in misses if attempt.condition in manifest.headline],
        failed_probes=[one for one in probes if one.first_error and one.condition in manifest.headline],
        lost=[attempt for attempt in everything if attempt.lost],
        unmeasured=sum(not attempt.possible for attempt in made),
        tables_only=len({attempt.task for attempt in made if attempt.tables_only}),
        not_run=max(0, manifest.planned - len(everything)),
        cost=run.cost,
        tokens=Counter(
            input=sum(attempt.input_tokens for attempt in everything),
            output=sum(attempt.output_tokens for attempt in everything),
        ),
    )


def _grouped(attempts: Iterable[Attempt], keys: Callable[[Attempt], Iterable[str]]) -> dict[str, list[Attempt]]:
    groups = defaultdict(list)
    for attempt in attempts:
        for key in keys(attempt):
            groups[key].append(attempt)
    return dict(groups)


def _scored_by(observation: str, attempts: list[Attempt]) -> list[Attempt]:
    return [
        attempt.model_copy(update={"earned": int(attempt.observed[observation]), "possible": 1})
        for attempt in attempts
        if observation in attempt.observed
    ]


def _grid(attempts: list[Attempt], rows: Callable[[Attempt], Iterable[str]], seed: int) -> Grid:
    return {
        row: {
            condition: rate(list(task_scores(cell).values()), seed)
            for condition, cell in _grouped(in_row, lambda attempt: [attempt.condition]).items()
        }
        for row, in_row in _grouped((attempt for attempt in attempts if attempt.possible), rows).items()
    }


def _condition(name: str, attempts: list[Attempt], manifest: Manifest) -> ConditionSummary:
    scores = list(task_scores(attempts).values())
    repeats = _grouped((attempt for attempt in attempts if attempt.possible), lambda attempt: [attempt.task])
    passes = [[attempt.earned == attempt.possible for attempt in tries] for tries in repeats.values()]
    needed = sum(attempt.facts_needed for attempt in attempts)
    arrived = needed - sum(len(attempt.missing) for attempt in attempts)
    to_facts = [attempt.calls_to_facts for attempt in attempts if attempt.calls_to_facts is not None]
    earned = sum(attempt.earned for attempt in attempts)
    per_fact = manifest.plan.study == "graph" and earned
    return ConditionSummary(
        name=name,
        score=rate(scores, manifest.plan.seed) if scores else None,
        pass_k=pass_all(passes, manifest.plan.repeats) if manifest.plan.repeats > 1 else None,
        facts_delivered=arrived / needed if needed else None,
        calls_to_facts=median(to_facts) if to_facts else None,
        searches_per_fact=sum(attempt.searches for attempt in attempts) / earned if per_fact else None,
        calls=median(attempt.calls for attempt in attempts),
        characters=median(attempt.characters for attempt in attempts),
        context_tokens=median(attempt.context_tokens for attempt in attempts),
        errors=sum(attempt.errors for attempt in attempts),
        out_of_calls=sum(attempt.out_of_calls for attempt in attempts),
        attempts=len(attempts),
    )
