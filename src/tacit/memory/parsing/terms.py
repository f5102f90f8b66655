"""Parses a capture: which term it is about, and whether it defines the term, remarks on it or reports a figure."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from tacit.memory.model import Kind
from tacit.memory.parsing import phrases
from tacit.memory.parsing.reading import ParsedText, SentenceSubject, is_observation
from tacit.text.sentences import clauses
from tacit.text.terms import MAX_TERM_LENGTH, MAX_TERM_WORDS, content_words, plain, stems, term_key
from tacit.text.words import singular

# A capture states its point early; later sentences tend to name other terms for contrast.
_SENTENCES_READ = 3
_SENTENCE_LENGTH = 600

_DESCRIBING_VERBS = ("be", "has", "have", "include", "contain", "require", "need")


@dataclass(frozen=True, slots=True)
class TermFinder:
    """Finds a capture's term. It does better the more it knows, and needs neither argument."""

    known: Collection[str] = ()
    """Keys of the terms that are already defined."""
    is_table: Callable[[str], bool] = lambda _: False

    def read(self, text: str, *, term: str = "", correction: bool = False, episode: bool = False) -> ParsedText:
        """Read `text`. The keywords are what its author said about it."""
        parts = [
            part[:_SENTENCE_LENGTH] for part in clauses(phrases.FORM.sub(r"'\1' means ", plain(text)))[:_SENTENCES_READ]
        ]
        parts = parts or [text]
        reading = self._first_statement(parts) or ParsedText(Kind.CONVENTION, meaning=parts[0])
        reading = replace(reading, correction=correction or bool(phrases.CORRECTION.match(parts[0])))
        asks = len(parts) == 1 and text.rstrip().endswith("?")
        if asks or phrases.SUPPOSING.search(parts[0]):
            reading = replace(reading, kind=Kind.CONVENTION, verb="", explicit=False)
        observed = is_observation(reading, parts[0], episode)
        if term:
            reading = self._named(reading, term, parts[0])
        return replace(reading, kind=Kind.OBSERVATION) if observed else reading

    def _named(self, reading: ParsedText, term: str, sentence: str) -> ParsedText:
        named = self._column(term) or SentenceSubject(term.strip(" '\"`"), quoted=True)
        found = reading.subject
        if found and found.key == named.key:
            named, sentence = named if named.table else found, reading.meaning
        return replace(reading, kind=Kind.DEFINITION, subject=named, meaning=sentence, explicit=True, outright=True)

    def _first_statement(self, parts: list[str]) -> ParsedText | None:
        for position, sentence in enumerate(parts):
            if position and phrases.POINTS_ELSEWHERE.match(sentence):
                break
            reading = self._sentence(sentence)
            if reading is None:
                continue
            # A definition that comes after other talk must be unmistakable.
            if position == 0 or reading.explicit or self._is_certain(reading.subject):
                return reading
            if reading.kind is Kind.DEFINITION and reading.meaning and len(content_words(parts[0])) <= 6:
                return reading
        return None

    def _sentence(self, sentence: str) -> ParsedText | None:
        labelled = phrases.LABEL.fullmatch(sentence)
        if not labelled or labelled["label"].count("(") != labelled["label"].count(")"):
            return self._clause(sentence)
        label, rest = labelled["label"], labelled["rest"]
        heading = self._heading(phrases.ASIDE.sub("", label))
        is_meta = phrases.META_WORD.search(phrases.ASIDE.sub("", label))
        whole = self._clause(sentence) if phrases.VERB.search(label) else None
        if whole:
            return whole
        inner = self._sentence(rest)
        # In "Quick definition: margin is…" the label names no term.
        has_own_term = inner and inner.kind is Kind.DEFINITION and " of " not in label and not self._is_certain(heading)
        if heading and not has_own_term and not (inner and inner.subject and inner.subject.quoted):
            continued = phrases.CONTINUES.match(rest)
            meaning = rest[continued.end() :] if continued else rest
            meaning = inner.meaning if inner and term_key(inner.term) == heading.key else meaning
            return ParsedText(Kind.DEFINITION, heading, meaning, "means", explicit=True)
        if inner and (is_meta or self._is_certain(inner.subject) or inner.verb == "means"):
            return self._under_label(inner, label)
        subject = None if is_meta else self._subject(label)
        if subject and not self.is_table(subject.term):
            explicit = bool(phrases.DEFINING_MEANING.match(rest))
            return ParsedText(Kind.DEFINITION, subject, rest, "be", explicit)
        return inner and self._under_label(inner, label)

    def _under_label(self, reading: ParsedText, label: str) -> ParsedText:
        could_define = reading.kind is Kind.DEFINITION or reading.verb in _DESCRIBING_VERBS
        if could_define and phrases.DEFINITION_CUE.search(label):
            return replace(reading, kind=Kind.DEFINITION, explicit=True, outright=True)
        return self._within(reading, label)

    def _within(self, reading: ParsedText, phrase: str) -> ParsedText:
        """Take "In tickets, status is…" as being about that table's column."""
        if not reading.subject or reading.subject.table:
            return reading
        names = re.findall(r"[A-Za-z_][\w.]*", phrase)
        called = re.search(r"([\w.]+)`? (?:table|dataset)\b", phrase)
        table = called[1] if called else next(filter(self.is_table, names[-2:]), "")
        return replace(reading, subject=replace(reading.subject, table=table))

    def _clause(self, clause: str) -> ParsedText | None:
        if opener := phrases.OPENER.match(clause):
            return self._clause(clause[opener.end() :])
        if found := self._inverted(clause):
            return found
        if leading := phrases.LEADING_PHRASE.match(clause):
            reading = self._clause(clause[leading.end() :])
            return reading and self._within(reading, leading[0])
        reading = self._subject_first(clause)
        if not reading and (aside := phrases.INTERJECTION.match(clause)):
            reading = self._subject_first(clause[aside.end() :])
            return reading if reading and self._is_certain(reading.subject) and reading.explicit else None
        return reading

    def _inverted(self, clause: str) -> ParsedText | None:
        if met := phrases.CONDITION.fullmatch(clause):
            return ParsedText(
                Kind.DEFINITION, SentenceSubject(f"{met['quality']} {met['noun']}"), met["meaning"], "means", True
            )
        named = phrases.NAMING.fullmatch(clause)
        if named and stems(named["term"])[-1] in stems(named["meaning"]) and (subject := self._subject(named["term"])):
            return ParsedText(Kind.DEFINITION, subject, named["meaning"], "means", explicit=True)
        for form in phrases.DEFINING_FORMS:
            match = form.fullmatch(clause)
            subject = self._subject(match["term"]) if match else None
            if not match or not subject:
                continue
            # "A whale is considered any…" keeps its term in front.
            if self._is_certain(self._subject(match["meaning"])) and not self._is_certain(subject):
                return None
            # "Duvets count as a heavy load" may only add a case to the definition.
            return ParsedText(Kind.DEFINITION, subject, match["meaning"], "means", explicit=form != phrases.CLASSING)
        return None

    def _subject_first(self, clause: str) -> ParsedText | None:
        # Verbs inside quotes and brackets are not the sentence's own.
        masked = phrases.QUOTED.sub(lambda match: "_" * len(match[0]), clause)
        masked = phrases.ASIDE.sub(lambda match: "_" * len(match[0]), masked)
        verb = phrases.VERB.search(masked)
        # In "the start of" and "trial starts are" the first verb is a noun.
        if verb and not content_words(clause[: verb.start()]):
            verb = phrases.VERB.search(masked, verb.end() - 1)
        if verb and verb.lastgroup in ("starts", "covers", "other") and verb["other"] not in ("has", "have"):
            verb = phrases.VERB.match(masked, verb.end(verb.lastgroup)) or verb
        if verb and (subject := self._subject(clause[: verb.start()])):
            generic = clause.lower().startswith(("a ", "an "))
            return self._predicate(replace(subject, generic=generic), verb, clause[verb.end() :])
        start = _after_determiner(clause)
        if quoted := phrases.QUOTED.match(start):
            return _remark(SentenceSubject(quoted["quoted"], quoted=True), start[quoted.end() :])
        words = start.split()
        for size in range(min(MAX_TERM_WORDS, len(words) - 1), 0, -1):
            if term_key(term := " ".join(words[:size])) in self.known:
                return _remark(SentenceSubject(term), " ".join(words[size:]))
        return None

    def _predicate(self, subject: SentenceSubject, verb: re.Match[str], meaning: str) -> ParsedText:
        family = verb.lastgroup or "be"
        if family == "other" and phrases.THRESHOLD.fullmatch(verb.string):
            return ParsedText(Kind.DEFINITION, subject, meaning, "be")
        if family == "other":
            said = singular(verb["other"].lower().split()[-1])
            return ParsedText(Kind.CONVENTION, subject, meaning, said)
        if family == "reports" and phrases.FIGURE.match(meaning):
            return ParsedText(Kind.OBSERVATION, subject, meaning, family)
        remark = phrases.REMARK_MEANING.match(meaning) if family in ("be", "reports") else None
        if remark:
            return ParsedText(Kind.CONVENTION, subject, meaning, (remark["verb"] or "not").lower())
        names_table = subject.term.lower().endswith((" table", " dataset", " view"))
        if family in ("reports", "once") or names_table or (not subject.quoted and self._is_name(subject)):
            return ParsedText(Kind.CONVENTION, subject, meaning, family)
        explicit = family in ("means", "equals") or bool(phrases.DEFINING_MEANING.match(meaning))
        return ParsedText(Kind.DEFINITION, subject, meaning, family, explicit)

    def _is_name(self, subject: SentenceSubject) -> bool:
        return not subject.is_column and self.is_table(subject.term)

    def _is_certain(self, subject: SentenceSubject | None) -> bool:
        return subject is not None and (subject.quoted or subject.key in self.known)

    def _heading(self, phrase: str) -> SentenceSubject | None:
        """The term in "definition of X" or "X definition"."""
        match = phrases.TERM_IN_HEADING.fullmatch(phrases.SETTING.sub("", phrase))
        named = match and (match["after"] or match["quoted"] or match["before"])
        if not named or phrases.NOT_A_HEADING_TERM.fullmatch(named):
            return None
        return None if phrases.META_WORD.match(named) else self._subject(named)

    def _subject(self, phrase: str) -> SentenceSubject | None:
        if not phrases.QUOTED.fullmatch(phrase):
            phrase = phrases.SETTING.sub("", phrases.ASIDE.sub("", phrase).strip(" ,"))
        if phrases.TERM_IN_HEADING.fullmatch(phrase):
            return self._heading(phrase)
        phrase = _after_determiner(phrase)
        if column := self._column(phrase):
            return column
        quoted = phrases.QUOTED.search(phrase)
        if quoted and re.fullmatch(r"(?:(?:metric|segment|kpi|term|new) )?", phrase[: quoted.start()]):
            rest = phrase[quoted.end() :].strip()
            if re.fullmatch(r"(?:metric|segment|kpi|term|figure|label|flag|(?:for|in|of|on) .+)?", rest):
                qualifier = rest if " " in rest else ""
                return SentenceSubject(quoted["quoted"], quoted=True, qualifier=qualifier)
        qualified = phrases.QUALIFIER.fullmatch(phrase)
        term, qualifier = qualified.groups() if qualified else (phrase, "")
        if len(term.split()) > MAX_TERM_WORDS or len(phrase) > MAX_TERM_LENGTH:
            return None
        if phrases.NOT_A_TERM.search(term) or not (term_key(term) and content_words(term)):
            return None
        return SentenceSubject(re.sub(r"[\"`]|(?<!\w)'|'(?!\w)", "", term), qualifier=qualifier)

    def _column(self, phrase: str) -> SentenceSubject | None:
        bare = re.sub(r"[\"`]|(?<!\w)'|(?<!s)'(?!\w)|'$", "", phrase)
        if self.is_table(bare):
            return None
        of_table = phrases.OF_TABLE.fullmatch(bare)
        if of_table and (of_table["worded"] or of_table["called"] or self.is_table(of_table["table"])):
            name = re.sub(r"^(?:column|field) ", "", of_table["column"]).strip("'")
            worded = bool(of_table["worded"]) or name != of_table["column"].strip("'")
            # "Number of orders" is a term, though `orders` is a table.
            belongs = worded or of_table["called"] or " of " not in bare
            if belongs and not phrases.NOT_A_TERM.search(name):
                return SentenceSubject(name, table=of_table["table"], is_column=worded)
        if dotted := phrases.DOTTED.fullmatch(re.sub(r"^column | (?:column|field)$", "", bare)):
            return SentenceSubject(dotted["column"], table=dotted["table"], is_column=True)
        if column := phrases.COLUMN.fullmatch(bare):
            table = column["table"] or column["of"] or ""
            if not column["of"] or self.is_table(table):
                name = (column["after"] or column["before"]).strip("'")
                return SentenceSubject(name, table=table, is_column=True)
        return None


def _after_determiner(phrase: str) -> str:
    determiner = phrases.DETERMINER.match(phrase)
    return phrase[determiner.end() :] if determiner else phrase


def _remark(subject: SentenceSubject, said: str) -> ParsedText:
    return ParsedText(Kind.CONVENTION, subject, said.strip(), next(iter(content_words(said)), ""))
