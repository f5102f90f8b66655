"""Which columns hold personal or secret data: by their tags, by their names, and by the form of their values."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache

from tacit.catalog.model.facets import ColumnProfile
from tacit.catalog.model.keys import type_family, words_of
from tacit.catalog.model.types import PERSONAL_TAGS, SENSITIVE_TAGS, Column, Label, Table, is_marked

# Matched against each run of a name's words, written together: `given name`, `givenName` and `GIVENNAME` are alike.
_NAMES = {
    "email addresses": r"e?mailaddr(ess)?|email|courriel|correo",
    "phone numbers": r"(tele|cell|home|work|mobile)?phone(number|num|no)?|tel|telefo+n[oe]?|mobile|msisdn|fax",
    "secrets": r"password|passwd|pwd|passphrase|passcode|passwort|secret|token|(api|private|access)key",
    "card numbers": r"(credit|debit)card|(card|cc|creditcard)(number|num|no)|cvv|cvc",
    "bank accounts": r"iban|bankaccount|routingnumber|sortcode",
    "national ids": r"ssn|socialsecurity|national(id|insurance|identity)|(tax|taxpayer)id|passport|nino|cpf|dni|bsn"
    r"|aadhaar|driv(ers?|ing)licen[cs]e",
    "people's names": r"(first|last|full|given|family|middle|maiden|sur|fore|vor|nach)name|[fl]name|prenom|apellido",
    "birth dates": r"dob|birth(day|date|year)?|dateofbirth|geburtsdatum",
    "addresses": r"address|addr|street|ip|ipaddress",
    "pay": r"salar(y|ies)(amount|cents|usd|eur|gbp)?",
}
_NAME_PATTERNS = {kind: re.compile(f"(?:{pattern})s?") for kind, pattern in _NAMES.items()}
_MAX_WORDS_IN_A_RUN = 3
_MEASURES = ("integer", "number", "float")
_NUMBER_WORDS = ("number", "num", "no", "nr")
_NUMERIC_KINDS = ("phone numbers", "card numbers", "bank accounts", "national ids", "birth dates", "pay")
_KINDS_BY_TYPE = {"time": ("birth dates",), **dict.fromkeys(_MEASURES, _NUMERIC_KINDS)}
# `email_status` and `has_phone` describe the personal thing without holding it.
_DESCRIBING_STARTS = frozenset({"is", "has", "num", "n", "total"})
_DESCRIBING_ENDS = frozenset(
    {"type", "kind", "status", "category", "country", "state", "id", "count", "flag", "verified", "at", "rate"}
    | {"provider", "domain", "brand", "consent", "sent", "opened", "used"}
)

_EMAIL = re.compile(r"[\w+-]@[\w-]+(?:\.[\w-]+)*\.[^\W\d_]{2}")
_IBAN = re.compile(r"[A-Z]{2}\d\d(?: ?[A-Z\d]){11,30}")
_CARD = re.compile(r"[2-6](?:[ -]?\d){12,18}")
_PHONE = re.compile(
    r"""(?:\+[1-9](?:[ ./()-]{0,2}\d){7,14}           # international
        |(?:1[ .-])?(?:\(\d{3}\)[ ]?|\d{3}[ .-])\d{3}[ .-]\d{4}  # North American
        |\(?0[1-9]\d{0,3}\)?[ /-]\d(?:[ -]?\d){5,8}   # national, after a trunk zero
    )(?:[ ]?(?:x|ext\.?)[ ]?\d+)?""",
    re.VERBOSE,
)
# `01-02-2025` and `01 02 2025` have the form of a national number.
_DATE = re.compile(r"\d\d[ /-]\d\d[ /-]\d{4}(?: \d+)?")
_NATIONAL_ID = re.compile(
    r"""\d{3}-\d\d-\d{4}                              # United States
    |[A-Z]{2}(?:[ ]?\d\d){3}[ ]?[A-D]                 # United Kingdom
    |\d{3}\.\d{3}\.\d{3}-\d\d                         # Brazil
    |[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]             # Italy
    |[2-9]\d{3}[ ]\d{4}[ ]\d{4}                       # India
    |\d{6}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dX]          # China""",
    re.VERBOSE,
)
# An email address is hardly ever something else. Other forms occur by chance, so most values must have one.
_SHARE_OF_CERTAIN = 0.02
_SHARE_OF_LIKELY = 0.5


class Sensitivity:
    def __init__(self, more_tags: Iterable[str]) -> None:
        more = (tag.lower().replace("-", "_").replace(" ", "_") for tag in more_tags)
        self._marks = (*PERSONAL_TAGS, *SENSITIVE_TAGS, *more)

    def private_columns(self, table: Table) -> set[str]:
        """The lower-case names of those that are tagged as personal or sensitive."""
        return labelled_columns(table, lambda labels: is_marked(labels, self._marks))


def labelled_columns(table: Table, matches: Callable[[tuple[Label, ...]], bool]) -> set[str]:
    """Lower-case names. A label on a table that does not say which columns are meant counts for all of them."""
    marked = {c.name.lower() for c in table.columns if (c.tags or c.terms) and matches((*c.tags, *c.terms))}
    if not marked and (table.tags or table.terms) and matches((*table.tags, *table.terms)):
        return {column.name.lower() for column in table.columns}
    return marked | {c.name.lower() for c in table.columns if c.nested and c.name.lower().partition(".")[0] in marked}


def has_private_name(column: Column) -> bool:
    return bool(personal_by_name(column.name, column.type))


def screened(profile: ColumnProfile, name: str, type_name: str) -> ColumnProfile:
    """If the column is personal: marked so, and without its values."""
    listed = profile.values.values if profile.values else ()
    kind = profile.personal or personal_by_name(name, type_name) or (listed and personal_by_values(listed))
    return ColumnProfile(unique=profile.unique, personal=kind) if kind else profile


@lru_cache(maxsize=16384)
def personal_by_name(name: str, type_name: str) -> str:
    """What kind of personal data a column of this name holds, in words; empty for none."""
    words = [bare for word in words_of(name) if (bare := word.rstrip("0123456789"))]
    if not words or words[0] in _DESCRIBING_STARTS or type_name.lower().startswith("bool"):
        return ""
    family = type_family(type_name)
    kinds = _KINDS_BY_TYPE.get(family, _NAMES)
    # `mobile_revenue` is a measure, where `email_home` is an email address.
    is_last = words[-1] in _DESCRIBING_ENDS or (family in _MEASURES and words[-1] not in _NUMBER_WORDS)
    ends = [len(words)] if is_last else range(1, len(words) + 1)
    runs = ["".join(words[start:end]) for end in ends for start in range(max(0, end - _MAX_WORDS_IN_A_RUN), end)]
    return next((kind for kind in kinds if any(map(_NAME_PATTERNS[kind].fullmatch, runs))), "")


def personal_by_values(values: Iterable[str]) -> str:
    """What kind of personal data these values of one column are, in words; empty for none."""
    distinct = {value.strip() for value in values} - {""}
    # A placeholder such as `n/a` says nothing about the numbers beside it.
    numbered = [value for value in distinct if any(map(str.isdigit, value))]
    for kind, is_one, among, share in (
        ("email addresses", _EMAIL.search, distinct, _SHARE_OF_CERTAIN),
        ("bank accounts", _is_iban, numbered, _SHARE_OF_LIKELY),
        ("national ids", _NATIONAL_ID.fullmatch, numbered, _SHARE_OF_LIKELY),
        ("card numbers", _is_card, numbered, _SHARE_OF_LIKELY),
        ("phone numbers", _is_phone, numbered, _SHARE_OF_LIKELY),
    ):
        if (found := sum(1 for value in among if is_one(value))) and found >= share * len(among):
            return kind
    return ""


def _is_iban(value: str) -> bool:
    if not _IBAN.fullmatch(value):
        return False
    compact = value.replace(" ", "")
    return int("".join(str(int(char, 36)) for char in compact[4:] + compact[:4])) % 97 == 1


def _is_card(value: str) -> bool:
    """Whether it has a card's length and passes Luhn's check."""
    if not _CARD.fullmatch(value):
        return False
    digits = [int(char) for char in reversed(value) if char.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _is_phone(value: str) -> bool:
    is_signed_decimal = value.startswith("+") and value.count(".") == 1 and value[1:].replace(".", "").isdigit()
    return bool(_PHONE.fullmatch(value)) and not (is_signed_decimal or _DATE.fullmatch(value))


def without_values(table: Table, names: set[str] | None = None) -> Table:
    """Drops the values, ranges and observations of these columns, or of all."""
    return replace(
        table,
        observations=() if names is None else tuple(each for each in table.observations if not each.rests_on(names)),
        columns=tuple(
            replace(c, values=None, range=None, number_range=None)
            if (c.values or c.range or c.number_range) and (names is None or c.name.lower() in names)
            else c
            for c in table.columns
        ),
    )
