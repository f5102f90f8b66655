"""Decides what a new capture does to the facts that already speak of its term."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from tacit.memory.model import Kind
from tacit.memory.parsing import phrases
from tacit.memory.parsing.reading import MENTIONS, SUPPOSES, ParsedText
from tacit.text.sentences import clauses
from tacit.text.terms import content_words, is_arithmetic, overlap, plain, value_class

QUALIFIED = "~"
"""Opens a scope that is a qualifier, such as "for refunds", and not a table."""


_REQUIRING = ("has", "have", "need", "require")


class CaptureEffect(StrEnum):
    RESTATES = "restates"
    REPLACES = "replaces"
    IN_DOUBT = "in_doubt"
    BESIDE = "beside"


@dataclass(frozen=True, slots=True)
class ParsedFact:
    """A text, as read."""

    id: str
    text: str
    reading: ParsedText
    scope: str = ""

    @property
    def defines(self) -> bool:
        return self.reading.kind is Kind.DEFINITION


@dataclass(frozen=True, slots=True)
class Ruling:
    effect: CaptureEffect
    others: tuple[str, ...] = ()
    """The id that is restated or replaced, or the ids that it may contradict."""


def rule(new: ParsedFact, existing: Sequence[ParsedFact]) -> Ruling:
    """Compare `new` with the live statements that share its term."""
    same = [old for old in existing if old.scope == new.scope]
    for old in same:
        if _restates(new, old):
            return Ruling(CaptureEffect.RESTATES, (old.id,))
    if replaced := _replaced(new, same):
        return Ruling(CaptureEffect.REPLACES, (replaced.id,))
    # Nothing stops a correction from being filed elsewhere, or from leaving out a qualifier.
    loose = [old for old in existing if _may_be_same_scope(new, old)]
    if not any(old.defines for old in same) and len(loose) == 1:
        narrows = new.scope.startswith(QUALIFIED) and not _denies(new, loose[0])
        certain = new.reading.correction or _restates(new, loose[0])
        if certain and not narrows and _replaced(new, loose):
            return Ruling(CaptureEffect.REPLACES, (loose[0].id,))
    doubted = tuple(old.id for old in (*same, *loose) if _may_contradict(new, old))
    return Ruling(CaptureEffect.IN_DOUBT if doubted else CaptureEffect.BESIDE, doubted)


def adds_to(new: str, old: str) -> bool:
    """Given that both open with the same point, whether `new` says anything that `old` doesn't."""
    ours, theirs = ([content_words(sentence) for sentence in clauses(plain(text))] for text in (new, old))
    return not set(content_words(new)) <= set(content_words(old)) or any(
        words and words not in theirs for words in ours[1:]
    )


def _may_be_same_scope(new: ParsedFact, old: ParsedFact) -> bool:
    if bool(new.scope) == bool(old.scope):
        return False
    subject = (new if new.scope else old).reading.subject
    # A business term and a column that is called one are two things, unless a correction says so.
    return new.reading.correction or not (subject and subject.is_column)


def _restates(new: ParsedFact, old: ParsedFact) -> bool:
    if new.reading.kind is not old.reading.kind:
        return False
    same_verb = _family(new) == _family(old) or (new.defines and "starts" not in _verbs(new, old))
    said = _words(new, new.reading.meaning)
    if not same_verb or not said or said != _words(old, old.reading.meaning):
        return False
    return not (new.reading.correction and adds_to(new.text, old.text))


def _replaced(new: ParsedFact, candidates: Sequence[ParsedFact]) -> ParsedFact | None:
    if new.reading.kind is Kind.OBSERVATION:
        rivals = [old for old in candidates if old.reading.kind is Kind.OBSERVATION]
        meant = new.reading.correction or (new.reading.explicit and new.reading.is_figure)
        return _best(new, [old for old in rivals if meant and _rivals(new, old)])
    if _family(new) == SUPPOSES:
        return None
    if swapped := [old for old in candidates if old.defines and _only_swaps_value(new, old)]:
        return swapped[0]
    candidates = [old for old in candidates if not is_result_of(new, old)]
    may_define = new.defines or _family(new) in (MENTIONS, *_REQUIRING)
    alike = [old for old in candidates if may_define or not old.defines]
    if denied := [old for old in alike if _denies(new, old) and _is_about_same(new, old)]:
        return _best(new, denied)
    definition = next((old for old in candidates if old.defines), None)
    if new.defines and definition:
        if new.reading.explicit or _rivals(new, definition):
            return definition
        partial = _family(new) == "starts" != _family(definition)
        if new.reading.correction and not partial:
            rival = _best(new, [old for old in candidates if _rivals(new, old)])
            return rival or (definition if _may_redefine(new, definition) else None)
    if definition and not new.defines and _gives_new_value(new, definition):
        return definition
    if new.reading.correction:
        same_verb = [old for old in alike if not old.defines and _family(old) == _family(new) != MENTIONS]
        same_verb = [old for old in same_verb if _preposition(old) == _preposition(new)]
        return _best(new, same_verb or [old for old in alike if _resembles(new, old) and not old.defines])
    return None


def _may_redefine(new: ParsedFact, definition: ParsedFact) -> bool:
    """Whether "X is now Y" gives X a meaning, unlike its old one, and doesn't just bring news of X."""
    if phrases.PREDICATE.match(new.reading.meaning) and not phrases.PREDICATE.match(definition.reading.meaning):
        return _has_value_of(new, definition)
    if new.reading.amends or (new.reading.subject and new.reading.subject.quoted):
        return True
    ours, theirs = (_shape(one, one.reading.meaning) for one in (new, definition))
    return bool(ours & theirs) or all(any(map(is_arithmetic, words)) for words in (ours, theirs))


def _has_value_of(new: ParsedFact, definition: ParsedFact) -> bool:
    """Whether both give a number or a date, with a word in common."""
    shared = _shape(new, _affirmed(new)) & _shape(definition, definition.reading.meaning) - {"<name>"}
    return len(shared) > 1 and any(word.startswith("<") for word in shared)


def _only_swaps_value(new: ParsedFact, definition: ParsedFact) -> bool:
    """Whether `new` tells of a change, and all that it adds to the definition's words is a value of the same sort."""
    parts = clauses(plain(new.text))
    return any(_swaps_value(new, ". ".join(parts[:count]), definition) for count in (1, 2))


def _swaps_value(new: ParsedFact, said: str, definition: ParsedFact) -> bool:
    stated = _affirmed(definition) if definition.reading.correction else definition.reading.meaning
    words, given, sorts = set(_words(new, said)), set(_words(definition, stated)), _shape(definition, stated)
    values = {word for word in given if _sort(word, _names(stated)).startswith("<")}
    added = words - given - phrases.CHANGE_WORDS - phrases.CRITERION_WORDS
    forbids = phrases.CHANGE.search(" ".join(new.reading.denied - given))
    if forbids or not added - new.reading.denied:
        return False
    if not {_sort(word, _names(said)) for word in added} <= {sort for sort in sorts if sort.startswith("<")}:
        return False
    recalls_value = words & values and (new.reading.correction or new.reading.denied & values)
    if not (recalls_value or new.reading.amends or phrases.CHANGE.search(said)):
        return False
    may_be_a_count = "<number>" in sorts and not definition.reading.is_figure and not words & phrases.CRITERION_WORDS
    if may_be_a_count and words & phrases.MOVEMENTS:
        return False
    # A value alone could be anything's: it needs a word of the definition, or to be given to the term outright.
    term = new.reading.term
    gives_all = "<number>" not in sorts and len(added) >= len(values) and phrases.given_to(term).search(said)
    return bool(words & given - phrases.CHANGE_WORDS or gives_all or phrases.in_role(term).search(said))


def _preposition(remark: ParsedFact) -> str:
    """`in`, of "recorded in grams", which answers another question than "recorded by the clerk"."""
    return next(iter(re.findall(r"^\w+ (by|in|on|at|to|for|from)\b", remark.reading.meaning)), "")


def _gives_new_value(new: ParsedFact, definition: ParsedFact) -> bool:
    """Whether a sentence in no defining form is the definition over again, with another value."""
    ours, theirs = _shape(new, new.reading.meaning), _shape(definition, _affirmed(definition))
    if not any(word.startswith("<") for word in ours & theirs):
        return False
    if _family(new) == MENTIONS:
        return new.reading.correction and theirs <= ours and len(ours - theirs) <= 2
    if _family(new) in _REQUIRING and new.reading.correction:
        return len(ours & theirs - phrases.CHANGE_WORDS) >= 2
    if _family(new) in ("not", "exclude", "omit", "ignore", "drop"):
        return False
    return len(ours & theirs) >= 3 and overlap(ours, theirs) >= (0.5 if new.reading.correction else 0.75)


def _is_about_same(new: ParsedFact, old: ParsedFact) -> bool:
    return new.reading.correction or new.defines or _family(new) in (MENTIONS, _family(old))


def is_result_of(new: ParsedFact, old: ParsedFact) -> bool:
    """A number given for a term that is defined by a rule is that rule's result."""
    if not old.defines or not new.reading.is_figure or old.reading.is_figure:
        return False
    return not _denies(new, old) and not _resembles(new, old)


def _may_contradict(new: ParsedFact, old: ParsedFact) -> bool:
    if (new.reading.kind is Kind.OBSERVATION) != (old.reading.kind is Kind.OBSERVATION):
        return False
    changes = new.reading.correction or (old.defines and bool(phrases.CHANGE.search(new.reading.meaning)))
    return (new.defines and old.defines) or changes or _rivals(new, old)


def _denies(new: ParsedFact, old: ParsedFact) -> bool:
    """Whether `new` rejects, by name, a value that `old` gives."""
    affirmed = set() if _family(new) == MENTIONS else set(_words(new, _affirmed(new)))
    rejected = new.reading.denied - affirmed - old.reading.denied
    given = set(_words(old, _affirmed(old)))
    return bool(rejected & given) and len(rejected & given) * 2 >= len(rejected)


def _rivals(new: ParsedFact, old: ParsedFact) -> bool:
    """Whether the two give answers of one sort to one question."""
    verbs = _verbs(new, old)
    if new.defines and old.defines:
        return ("starts" not in verbs or verbs <= {"starts", "covers"}) and _resembles(new, old)
    return len(verbs) == 1 and _resembles(new, old)


def _resembles(new: ParsedFact, old: ParsedFact) -> bool:
    for one, other in ((_affirmed(new), _affirmed(old)), (new.reading.meaning, old.reading.meaning)):
        ours, theirs = _shape(new, one), _shape(old, other)
        if len(ours) == len(theirs) == 1 and not any(w.startswith("<") for w in ours | theirs):
            return True
        if theirs == {"<name>"} <= ours and not (_opens_with_name(new, one) or phrases.PREDICATE.match(other)):
            continue  # "Near York" is no rival to "Leeds".
        if overlap(ours, theirs) >= (1 / 3 if len(ours & theirs) > 1 else 1 / 2):
            return True
    return False


def _opens_with_name(statement: ParsedFact, text: str) -> bool:
    return not phrases.PREDICATE.match(text) and _sort(_words(statement, text)[0], _names(text)) == "<name>"


def _best(new: ParsedFact, candidates: Sequence[ParsedFact]) -> ParsedFact | None:
    shape = _shape(new, new.reading.meaning)
    return max(
        candidates,
        key=lambda old: (overlap(shape, _shape(old, old.reading.meaning)), old.defines),
        default=None,
    )


def _affirmed(statement: ParsedFact) -> str:
    """Its meaning up to the first aside or denial."""
    meaning = phrases.DENIED.sub(",", statement.reading.meaning).lstrip(", ")
    return re.split(r",(?!\d)| \(| [-–—] | i\.e\.", meaning, maxsplit=1)[0]


def _words(statement: ParsedFact, text: str) -> list[str]:
    own = content_words(statement.reading.term)
    return [word for word in content_words(text) if word not in own]


def _shape(statement: ParsedFact, text: str) -> set[str]:
    """Its words, with each value replaced by its sort."""
    names = _names(text)
    return {_sort(word, names) for word in _words(statement, text)}


def _sort(word: str, names: set[str]) -> str:
    sort = value_class(word)
    return "<name>" if sort in names or sort == "<direction>" else sort


def _names(text: str) -> set[str]:
    return set(content_words(" ".join(re.findall(r"\b[A-Z]\w+", text))))


def _family(statement: ParsedFact) -> str:
    verb = statement.reading.verb
    return "be" if verb in ("means", "equals") else verb


def _verbs(new: ParsedFact, old: ParsedFact) -> set[str]:
    return {_family(new), _family(old)}
