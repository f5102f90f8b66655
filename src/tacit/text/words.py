"""Folds, splits and stems words. The index stores these forms, so a change to their output needs a migration."""

import re
import threading
import unicodedata
from functools import lru_cache
from itertools import pairwise

import Stemmer

MAX_WORD_LENGTH = 48

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: words are not set apart, or carry their particles.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af"
# `\w` leaves out the vowel signs of Indic scripts.
_LETTER = rf"(?:[^\W{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])"
_TOKEN = re.compile(rf"[{_UNSPACED}]+|{_LETTER}+")
_IS_UNSPACED = re.compile(rf"[{_UNSPACED}]")
_IS_CYRILLIC = re.compile("[\u0400-\u04ff]")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u0652]")
_LIGATURES = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "þ": "th", "\u0131": "i"})
_PART_BOUNDARY = re.compile(r"_+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=\D)(?=\d)|(?<=\d)(?=\D)")

_SEPARATORS = re.compile(r"[\W_]+")

MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
MONTHS = frozenset({*MONTH_NAMES, *(name[:3] for name in MONTH_NAMES), "sept"})
"""In full and abbreviated."""

_STOP_WORDS = """
    a about all also am an and any are as at be been being both but by can could did do does each for from get give
    had has have he her his how i if in into is it its let many me much my no nor not of on or our please s she
    should show so some such t tell than that the their them then there these they this those to us was we were what
    when where which while who whom whose why will with would you your
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

_SHORTENED = """
    acct:account addr:address amt:amount avg:average bal:balance cat:category ccy:currency cnt:count ctry:country
    cust:customer dept:department desc:description dt:date emp:employee inv:invoice loc:location mgr:manager
    msg:message nbr:number num:number org:organization pct:percent pmt:payment prod:product qty:quantity rev:revenue
    svc:service ts:timestamp tx:transaction txn:transaction usr:user wk:week yr:year
"""
_SHORT_FORMS = dict(pair.split(":") for pair in _SHORTENED.split())

# Forms that no stemmer relates.
_IRREGULAR = {"daily": "day", "people": "person", "paid": "pay", "sold": "sell", "bought": "buy", "spent": "spend"}

_stemmers = {"english": Stemmer.Stemmer("english", 0), "russian": Stemmer.Stemmer("russian", 0)}
_stemmer_lock = threading.Lock()


def _without_accents(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))


def fold(text: str) -> str:
    """Lower case, without accents or compatibility forms."""
    return text.lower() if text.isascii() else _without_accents(text.casefold()).translate(_LIGATURES)


def squash(name: str) -> str:
    """Folded and without separators: `pageSize`, `page_size` and "Page size" are all `pagesize`."""
    return _SEPARATORS.sub("", fold(name))


def identifier_words(text: str) -> list[str]:
    """Every word of a name or a text, folded but not stemmed: `avgLatency_ms2` gives avg, latency, ms, 2."""
    return [fold(part) for token in _tokens(text) for part in _PART_BOUNDARY.split(token) if part]


def singular(word: str) -> str:
    """Of a lower-case English noun, by its ending alone."""
    if word.endswith("ies") and len(word) > 4:
        return word[:-3] + "y"
    if word.endswith(("sses", "uses", "xes", "ches", "shes")) and not word.endswith(("ouses", "auses")):
        return word[:-2]
    return word[:-1] if len(word) > 2 and word.endswith("s") and not word.endswith(("ss", "us", "is")) else word


def plural(word: str) -> str:
    if word.endswith(("s", "x", "ch", "sh")):
        return word + "es"
    return word[:-1] + "ies" if word.endswith("y") and word[-2:-1] not in "aeiou" else word + "s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else plural(noun)}"


def stem(word: str) -> str:
    with _stemmer_lock:
        return str(_stemmers["russian" if _IS_CYRILLIC.match(word) else "english"].stemWord(_IRREGULAR.get(word, word)))


def is_unspaced(text: str) -> bool:
    """Whether the text opens in a script that puts no spaces between words."""
    return _IS_UNSPACED.match(text) is not None


@lru_cache(maxsize=32_768)
def _read_token(token: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """A token's words in order, and its other spellings."""
    if is_unspaced(token):
        pairs = tuple(token[i : i + 2] for i in range(len(token) - 1))
        return (pairs, tuple(token)) if pairs else ((token,), ())
    parts = [fold(part) for part in _PART_BOUNDARY.split(token) if part]
    kept = tuple(stem(part) for part in parts if part not in STOP_WORDS and len(part) <= MAX_WORD_LENGTH)
    whole = "".join(parts)
    return kept, (stem(whole),) if len(parts) > 1 and len(whole) <= MAX_WORD_LENGTH else ()


def _tokens(text: str) -> list[str]:
    return _TOKEN.findall(_without_accents(text))


def words(text: str) -> list[str]:
    """The words in order. `sbCustId` gives sb, cust, id; text without spaces gives overlapping pairs."""
    return [word for token in _tokens(text) for word in _read_token(token)[0]]


def identifiers(text: str) -> list[str]:
    """Each compound identifier as one word, so that `order_ts` also matches itself as a whole."""
    return [word for token in _tokens(text) if not is_unspaced(token) for word in _read_token(token)[1]]


def all_words(text: str) -> list[str]:
    """Everything under which a text can be found."""
    return [word for token in _tokens(text) for group in _read_token(token) for word in group]


def joined_pairs(text: str) -> list[tuple[str, tuple[str, ...]]]:
    """Neighbours written as one word, with their own words: "first name" should find `firstname`."""
    tokens = [token for token in _tokens(text) if not is_unspaced(token)]
    pairs: list[tuple[str, tuple[str, ...]]] = []
    for left, right in pairwise(tokens):
        own = (*_read_token(left)[0], *_read_token(right)[0])
        if len(own) == 2 and len(left + right) <= MAX_WORD_LENGTH:
            pairs.append((stem(fold(left + right)), own))
    return pairs


def fragments(names: str) -> set[str]:
    """The words that may hide in identifiers: `ticket` in `supportticket`, `amount` in `tax_amt`."""
    return {word for part in identifier_words(names) for word in _hidden_in(part)}


@lru_cache(maxsize=4096)
def _hidden_in(part: str) -> tuple[str, ...]:
    if not (part.isascii() and part.isalpha()) or len(part) > MAX_WORD_LENGTH:
        return ()
    ends = [end for cut in range(4, len(part) - 1) for end in (part[:cut], part[-cut:])]
    return tuple(map(stem, [*ends, *(_SHORT_FORMS[each] for each in (part, *ends) if each in _SHORT_FORMS)]))


def name_key(name: str) -> str:
    """A name as it is compared: `Order_Items`, "order item" and `orderItems` are the same."""
    return " ".join(words(name))
