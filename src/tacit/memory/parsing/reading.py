"""A parsed capture, and the test for whether it only reports a figure."""

import re
from dataclasses import dataclass

from tacit.memory.model import Certainty, Kind
from tacit.memory.parsing import phrases
from tacit.text.terms import stems, term_key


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
    generic: bool = False
    """It has an indefinite article, as in "a large order"."""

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
    """It has a defining form, such as "X means Y" or "X is anyone who", where "X is Y" only may define."""
    outright: bool = False
    """Its author named the term, or labelled the text a definition."""
    correction: bool = False
    """Its category or its opening word marks it as a correction."""

    @property
    def term(self) -> str:
        return self.subject.term if self.subject else ""

    @property
    def is_figure(self) -> bool:
        """Whether all that it gives is a number, where a definition would give a way to get one."""
        return bool(phrases.FIGURE.match(self.meaning))

    @property
    def certainty(self) -> Certainty:
        if self.kind is not Kind.DEFINITION or self.subject is None:
            return Certainty.GUESSED
        if self.outright or (self.explicit and self.verb == "means"):
            return Certainty.EXPLICIT
        if self.verb not in ("be", "equals", "starts", "covers"):
            return Certainty.GUESSED
        forms = (phrases.DEFINING_MEANING, phrases.FORMULA)
        is_plain = self.is_value or self._gives_class or any(form.match(self.meaning) for form in forms)
        return Certainty.PLAIN if is_plain else Certainty.GUESSED

    @property
    def is_value(self) -> bool:
        """Whether all that it gives is a name, a date or an amount: "Leeds", "the York club", "starts in July"."""
        meaning = re.sub(r"^(?:in|on|from) ", "", self.meaning) if self.verb in ("starts", "covers") else self.meaning
        named = re.match(r"the [A-Z]\w+ (\w+)(?:$|, | \()", meaning)
        return bool(phrases.VALUE.match(meaning) or (named and stems(named[1]) == stems(self.term)[-1:]))

    @property
    def _gives_class(self) -> bool:
        """As in "a large order is one over $500" and "active customers are customers who…"."""
        words, term = stems(self.meaning), stems(self.term)
        generic = self.subject and self.subject.generic and words[:1] in (["a"], ["an"], ["one"])
        return self.verb == "be" and bool(generic or (len(term) > 1 and words[:1] == term[-1:]))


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
