"""What a capture was read as saying, and whether that is only a figure that someone saw."""

import re
from dataclasses import dataclass

from tacit.memory.model import Kind
from tacit.memory.parsing import phrases
from tacit.text.terms import term_key

MENTIONS = "mentions"
"""The verb of a sentence whose term is known to be in it, and no more."""
SUPPOSES = "supposes"
"""The verb of a sentence that asks, supposes or recalls, and so claims nothing of its term today."""


@dataclass(frozen=True, slots=True)
class SentenceSubject:
    """A term as a sentence names it."""

    term: str
    quoted: bool = False
    qualifier: str = ""
    """`for refunds`, in "the cutoff for refunds"."""
    table: str = ""
    """The table that the text gives it as a column of."""
    is_column: bool = False

    @property
    def key(self) -> str:
        return term_key(self.term)


@dataclass(frozen=True, slots=True)
class ParsedText:
    kind: Kind
    subject: SentenceSubject | None = None
    meaning: str = ""
    """What is said of the subject; with no subject, the first sentence."""
    verb: str = ""
    explicit: bool = False
    """It says outright that it defines the term, where "X is Y" only may."""
    correction: bool = False
    """It may correct something, as "now" and "actually" suggest."""
    amends: bool = False
    """It says outright that it corrects something."""
    denied: frozenset[str] = frozenset()
    """Words that it rejects: `March`, in "April, not March"."""

    @property
    def term(self) -> str:
        return self.subject.term if self.subject else ""

    @property
    def is_figure(self) -> bool:
        """Whether all that it gives is a number, where a definition would give a way to get one."""
        return bool(phrases.FIGURE.match(self.meaning))


def is_observation(reading: ParsedText, sentence: str, episode: bool) -> bool:
    defines = reading.kind is Kind.DEFINITION
    if reading.kind is Kind.OBSERVATION or phrases.COMPUTED.search(sentence):
        return True
    if episode and not (defines and (reading.correction or reading.verb == "means")):
        return True
    if reading.subject and reading.is_figure:
        dated = phrases.PERIOD.search(reading.subject.qualifier or reading.term)
        chosen = reading.correction or (reading.explicit and reading.verb != "equals")
        if dated or (_is_precise(reading.meaning.split(" (")[0]) and not chosen):
            return True
    if defines and any(map(_is_precise, phrases.RESULT.findall(reading.meaning))):
        return True
    if defines and reading.explicit:
        return False
    if phrases.HEADCOUNT.search(sentence) or (defines and not reading.correction and _is_precise(reading.meaning, 6)):
        return True
    counts = reading.is_figure or _is_precise(sentence) or reading.verb in ("has", "have")
    return counts and not reading.correction and bool(phrases.MOMENT.search(sentence))


def _is_precise(text: str, least: int = 4) -> bool:
    """Whether it holds a number with more digits than people choose for a threshold."""
    figures = (re.sub(r"\D", "", figure).strip("0") for figure in phrases.PRECISE_FIGURE.findall(text))
    return any(len(digits) >= least and set(digits) != {"9"} for digits in figures)
