"""The filter language of every listing.

    user:me state:pending,running    all words must match, and one of the values after a key
    gpu>0 mem>=16G time<2h           amounts are compared, with units
    fold  fold*  "two words"         a bare word is part of a name; with * it is the whole of one
    -user:me  !fold  state!=failed   negation
    gpu>0 | mem>1T                   either

Letter case never matters. A comparison with an unknown value is false.
"""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import translate
from typing import Any

from quarterdeck.engine.api import limits
from quarterdeck.engine.api.amounts import read_amount, read_date
from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.keys import Key, KeyKind
from quarterdeck.engine.api.text import instead
from quarterdeck.wire import hostlist
from quarterdeck.wire.record import Record

MOST_VALUES = 200
_MOST_HOSTS = 1000
WORD = re.compile(r'\||(?:"[^"]*"?|[^\s"|])+')
KEYED = re.compile(r"([A-Za-z_]+)(>=|<=|!=|[:=<>])(.*)", re.DOTALL)
TASK_ID = re.compile(r"([0-9]{1,15})_(?:[0-9]+|\*)")
_VALUE = re.compile(r'(?:"[^"]*"?|[^",])+')
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_MIRRORED = str.maketrans("<>", "><")


class Match(Record):
    """True if the value of one of the keys fits the pattern."""

    keys: tuple[str, ...]
    pattern: re.Pattern[str]
    """To `match` against case-folded text."""
    globs: tuple[str, ...]
    """What it was made from, for a Backend that has its own way to match."""
    negated: bool = False


class Comparison(Record):
    """True if `compare(value, bound)` is for one of the bounds. It serves for arrays too."""

    key: str
    compare: Callable[[Any, float], Any]
    bounds: tuple[float, ...]
    negated: bool = False


Term = Match | Comparison
Filter = list[list[Term]]
"""One term of each inner list must be true."""


def parse(words: str, keys: Sequence[Key], user: str, now: int) -> Filter:
    """A word that is still being typed, such as `user:` or `-`, asks for nothing."""
    if len(words) > limits.PATH_CHARS or len(re.findall(r"[^\s,|]+", words)) > MOST_VALUES:
        raise InvalidError(f"the filter has over {MOST_VALUES} terms, or is too long", "cut it")
    clauses: Filter = []
    either = False
    for word in WORD.findall(words.encode(errors="replace").decode()):
        if word != "|" and (term := _term(word, keys, user, now)):
            if either and clauses:
                clauses[-1].append(term)
            else:
                clauses.append([term])
        either = word == "|"
    return clauses


def sort_key(sort: str, keys: Sequence[Key]) -> tuple[Key, bool]:
    """The key that a sort names, and whether it descends."""
    name = sort.removeprefix("-").lower()
    for key in keys:
        if name and name in (key.name, key.field):
            return key, sort.startswith("-")
    remedy = instead(name, [key.name for key in keys])
    raise InvalidError(f"this list can't be sorted by {name[:80]!r}", remedy)


def passes(clauses: Filter, read: Callable[[str], Any]) -> bool:
    """`read` gives a key's value: None, text, a number, or a tuple of either."""
    return all(any(_holds(term, read) != term.negated for term in terms) for terms in clauses)


def only_on(key: str, clauses: Filter) -> Filter:
    """The part of a filter that speaks of nothing but one key of words."""
    return [
        terms
        for terms in clauses
        if all(isinstance(term, Match) and term.keys == (key,) for term in terms)
    ]


def spelt(value: str) -> str:
    """As a filter must spell it. A quote can't be spelt, so a wildcard stands in for it."""
    value = value.replace('"', "*")
    return f'"{value}"' if re.search(r"[\s,|]", value) else value


def _holds(term: Term, read: Callable[[str], Any]) -> bool:
    if isinstance(term, Match):
        words = (str(each).casefold() for key in term.keys for each in _each(read(key)))
        return any(map(term.pattern.match, words))
    values = _each(read(term.key))
    return any(term.compare(value, bound) for value in values for bound in term.bounds)


def _each(value: Any) -> Iterable[Any]:
    return value if isinstance(value, tuple | list) else () if value is None else (value,)


def _term(word: str, keys: Sequence[Key], user: str, now: int) -> Term | None:
    negated = word[0] in "-!"
    word = word[negated:]
    if not (keyed := KEYED.fullmatch(word)):
        globs = [value if "*" in value else f"*{value}*" for value in _values(word)]
        return _match([key.name for key in keys if key.bare], globs, negated)
    name, sign, values = keyed[1].lower(), keyed[2], _values(keyed[3])
    by_name = {key.name: key for key in keys}
    if name not in by_name:
        raise InvalidError(f"there is no filter key {name[:80]!r}", instead(name, by_name))
    key, negated = by_name[name], negated != (sign == "!=")
    if not values:
        return None
    if key.otherwise and sign not in _COMPARISONS and read_amount(key.kind, values[0]) is None:
        key = by_name[key.otherwise]
    if name == "id" and not key.kind.is_words:
        values = [task[1] if (task := TASK_ID.fullmatch(each)) else each for each in values]
    if not key.kind.is_words:
        return _comparison(key, sign, values, now, negated)
    if sign in _COMPARISONS:
        raise InvalidError(f"{name} can't be compared with {sign}", f"write {name}:{values[0]}")
    if key.kind is KeyKind.CHOICE:
        values = [choice for value in values for choice in _chosen(key, value)]
    elif key.hosts and "[" in keyed[3]:
        values = _hosts(keyed[3])
    elif name in ("user", "by"):
        values = [user if value.lower() == "me" else value for value in values]
    return _match([key.name], values, negated)


def _values(words: str) -> list[str]:
    return [value for each in _VALUE.findall(words) if (value := each.replace('"', ""))]


def _hosts(words: str) -> list[str]:
    try:
        names = hostlist.expand(words.replace('"', ""))
    except hostlist.HostListError as error:
        raise InvalidError(error.cause, error.remedy) from None
    if len(names) > _MOST_HOSTS:
        raise InvalidError(f"a filter takes up to {_MOST_HOSTS:,} nodes", "use * for many")
    return names


def _match(keys: list[str], globs: list[str], negated: bool) -> Match | None:
    return Match(tuple(keys), _compile(globs), tuple(globs), negated) if globs else None


def _compile(globs: Iterable[str]) -> re.Pattern[str]:
    """Only `*` is special. fnmatch's translation can't be made to backtrack without end."""
    plain = (re.sub(r"[\[?]", r"[\g<0>]", glob.casefold()) for glob in globs)
    return re.compile("|".join(map(translate, plain)))


def _chosen(key: Key, value: str) -> list[str]:
    """A mistyped state must not look like an empty list."""
    if value.lower() in key.choices:
        return [value]
    if chosen := list(filter(_compile([f"{value}*"]).match, key.choices)):
        return chosen
    raise InvalidError(f"there is no {key.name} {value[:80]!r}", instead(value, key.choices))


def _comparison(key: Key, sign: str, values: list[str], now: int, negated: bool) -> Comparison:
    if key.kind is KeyKind.MOMENT:
        return _moment(key, sign, ",".join(values), now, negated)
    bounds = []
    for value in values:
        if (bound := read_amount(key.kind, value)) is None:
            raise _not_an_amount(key, value)
        bounds.append(bound)
    return Comparison(key.name, _COMPARISONS.get(sign, operator.eq), tuple(bounds), negated)


def _moment(key: Key, sign: str, value: str, now: int, negated: bool) -> Comparison:
    """`ended<2h` is less than two hours ago, and `ended>2025-03-01` is after that day."""
    if (age_s := read_amount(KeyKind.DURATION, value)) is not None:
        compare = _COMPARISONS.get(sign.translate(_MIRRORED), operator.ge)
        return Comparison(key.name, compare, (now - age_s,), negated)
    if (span := read_date(value)) is None:
        raise _not_an_amount(key, value)
    first, last = span
    if sign in _COMPARISONS:
        bound = last if sign in (">", "<=") else first
        return Comparison(key.name, _COMPARISONS[sign], (bound,), negated)
    return Comparison(key.name, lambda when, _: (when >= first) & (when <= last), span[:1], negated)


def _not_an_amount(key: Key, value: str) -> InvalidError:
    return InvalidError(f"{key.name} can't be {value[:80]!r}", f"give {key.kind}")
