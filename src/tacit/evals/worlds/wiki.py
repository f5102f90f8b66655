"""Juniper's operations wiki: a few procedures whose rules lie several links apart, among many other pages."""

import itertools
import random
from collections.abc import Iterator
from dataclasses import dataclass

from tacit.evals.tasks import Grading, RequiredFact, Task
from tacit.evals.worlds.markdown import WorldPage


@dataclass(frozen=True)
class _Node:
    """A page of a procedure. Its rule holds a `{code}` that stands nowhere else, and `leads_to` are its links."""

    title: str
    rule: str
    leads_to: tuple["_Node", ...] = ()

    def walk(self) -> Iterator["_Node"]:
        yield self
        for child in self.leads_to:
            yield from child.walk()


def _node(title: str, rule: str, *leads_to: _Node) -> _Node:
    return _Node(title, rule, leads_to)


# The further a page is from the start, the fewer words it shares with the question.
_PROCEDURES = {
    "Write the full plan for launching a new coffee blend, with every form, approval and rule that applies.": _node(
        "Launching a new blend",
        "A launch opens with proposal form {code}, sent to the head roaster.",
        _node(
            "Trial roasts",
            "Three trial batches are logged on sheet {code} before a recipe is fixed.",
            _node("Drum booking", "Time on the small drum is reserved in calendar {code}."),
        ),
        _node(
            "Bag artwork",
            "Artwork is signed off against checklist {code}.",
            _node(
                "Origin claims",
                "Naming a farm needs traceability certificate {code}.",
                _node("Importer attestations", "The importer countersigns declaration {code} each harvest."),
            ),
        ),
    ),
    "Write the complete procedure for recalling a faulty batch from cafes, leaving out no step or form.": _node(
        "Recalling a batch",
        "A recall is declared on incident card {code}.",
        _node(
            "Telling customers",
            "Affected buyers are phoned using script {code}.",
            _node("Goodwill credits", "Compensation is booked to ledger line {code}."),
        ),
        _node(
            "Quarantine cage",
            "Returned bags are sealed with tag {code}.",
            _node(
                "Waste contractor",
                "Destruction is witnessed on docket {code}.",
                _node("Insurer evidence", "Losses are claimed under policy schedule {code}."),
            ),
        ),
    ),
    "Write a complete guide to taking on a new wholesale cafe, from first contact to first delivery.": _node(
        "Taking on a wholesale cafe",
        "A new cafe fills in application {code}.",
        _node(
            "Credit vetting",
            "Payment terms follow scorecard {code}.",
            _node("Director guarantees", "A young company signs deed {code}."),
        ),
        _node(
            "Machine loans",
            "Lent equipment is covered by agreement {code}.",
            _node(
                "Water testing",
                "Hardness is measured with kit {code} before plumbing.",
                _node("Filter stock", "Cartridges are drawn from bin {code}."),
            ),
        ),
    ),
    "Write everything that must be done to move the roastery to a new green coffee supplier.": _node(
        "Changing a green coffee supplier",
        "A change of supplier starts with tender brief {code}.",
        _node(
            "Sample grading",
            "Offers are scored on grid {code}.",
            _node("Moisture meter", "The probe is calibrated to reference block {code}."),
        ),
        _node(
            "Forward contracts",
            "Prices are fixed under mandate {code}.",
            _node(
                "Currency cover",
                "Exposure is hedged through facility {code}.",
                _node("Bank signatories", "Two officers named in resolution {code} must confirm."),
            ),
        ),
    ),
    "Write the whole procedure for putting a new delivery van on the road, with all its paperwork.": _node(
        "Adding a delivery van",
        "A van is requested on fleet order {code}.",
        _node(
            "Livery fitting",
            "Panels are wrapped to drawing {code}.",
            _node("Brand colours", "The approved green is swatch {code}."),
        ),
        _node(
            "Driver induction",
            "Drivers pass road assessment {code}.",
            _node(
                "Lifting safely",
                "Sacks are handled as taught in course {code}.",
                _node("Occupational health", "A nurse clears each person on questionnaire {code}."),
            ),
        ),
    ),
}

_PLACES = (
    "Ashford", "Brackley", "Carrow", "Denholm", "Eastleigh", "Farnby", "Glenrock", "Harlow", "Ivybridge", "Kelso",
    "Lydney", "Marlow", "Newlyn", "Oakham", "Penrith", "Redcar", "Selby", "Thirsk", "Upton", "Whitby",
)  # fmt: skip
_SUBJECTS = (
    "roastery", "blend", "batch", "cafe", "delivery van", "supplier", "warehouse", "grinder", "packing line",
    "tasting room", "payroll", "showroom", "boiler", "loading bay", "training", "web shop", "pallet", "label printer",
)  # fmt: skip
_GENRES = (
    "cleaning rota", "budget notes", "audit findings", "meeting minutes", "inspection log", "contact list",
    "opening checklist", "risk review", "holiday cover", "spare parts", "yearly targets", "lessons learned",
    "energy use", "visitor rules", "photo archive", "approval history",
)  # fmt: skip
_SENTENCES = (
    "The {subject} team at {place} keeps its {genre} on form {code}.",
    "Any change to the {subject} plan needs approval from the {place} site lead.",
    "This was last reviewed when the {place} {subject} had a new manager.",
    "Questions about the {subject} go to the {place} office.",
    "Older {genre} are kept for seven years.",
)
_LETTERS = "BCDFGHJKLMNPRSTVWZ"

PROCEDURE_PAGES = sum(len(list(entry.walk())) for entry in _PROCEDURES.values())
MOST_PAGES = PROCEDURE_PAGES + len(_PLACES) * len(_SUBJECTS) * len(_GENRES)


@dataclass(frozen=True)
class WikiWorld:
    """The procedures come first in `pages`, so a smaller wiki is the start of a larger one.

    A task's id is the slug of the page at which its procedure starts.
    """

    pages: list[WorldPage]
    tasks: list[Task]


def _slug(title: str) -> str:
    return title.lower().replace(" ", "-")


def generate_wiki(size: int, seed: int, *, linked: bool) -> WikiWorld:
    """A stripped wiki has the same words as a linked one, with each link reduced to the title it showed."""
    chance = random.Random(seed)
    # Procedure codes have three digits and all others two, so that no other page can supply a fact.
    numbers = iter(chance.sample(range(100, 1000), PROCEDURE_PAGES))

    def code(number: int) -> str:
        return f"{''.join(chance.sample(_LETTERS, 2))}-{number}"

    def page(title: str, text: str, onward: list[str]) -> WorldPage:
        mentions = [f"[{other}](mcp:knowledge_page:{_slug(other)})" if linked else other for other in onward]
        return WorldPage(_slug(title), title, "", text + (f"\n\nSee also {' and '.join(mentions)}." if onward else ""))

    pages, tasks = [], []
    for prompt, entry in _PROCEDURES.items():
        facts = []
        for node in entry.walk():
            stated = code(next(numbers))
            facts.append(RequiredFact.saying(_slug(node.title), stated))
            pages.append(page(node.title, node.rule.format(code=stated), [child.title for child in node.leads_to]))
        name = _slug(entry.title)
        asked = f"{prompt} Quote each code."
        tasks.append(Task(id=name, suite="document", prompt=asked, grading=Grading(kind="document"), needs=(*facts,)))

    topics = list(itertools.product(_PLACES, _SUBJECTS, _GENRES))
    chance.shuffle(topics)
    titles: list[str] = []
    for place, subject, genre in topics[: size - len(pages)]:
        words = {"place": place, "subject": subject, "genre": genre, "code": code(chance.randrange(10, 100))}
        text = " ".join(sentence.format(**words) for sentence in chance.sample(_SENTENCES, 3))
        onward = chance.sample(titles, min(len(titles), chance.randint(0, 2)))
        titles.append(f"{place} {subject} {genre}")
        pages.append(page(titles[-1], text, onward))
    return WikiWorld(pages, tasks)
