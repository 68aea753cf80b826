"""What --constraint says: "ib&(skylake|icelake)", "[rack1|rack2]".

As in Slurm, "&" binds no tighter than "|": they apply from left to right, so a|b&c is (a|b)&c.
"""

from __future__ import annotations

import re
from collections import deque

from quarterdeck.engine.api import limits
from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.slurm.quoting import quoted

Alternatives = tuple[tuple[str, ...], ...]

_FEATURE = r"[a-z0-9_][a-z0-9_.=:+-]{0,127}"
_MOST_DEPTH = 16
_FORM = 'join features with "&" or "|", as in "ib&(skylake|icelake)"'


def parse_feature(text: str) -> str:
    if not re.fullmatch(_FEATURE, text.lower()):
        raise InvalidError(
            f"{quoted(text)} can't name a feature", 'use letters, digits, "_", "." and "-"'
        )
    return text.lower()


def parse_constraint(text: str) -> tuple[Alternatives, bool]:
    """The alternatives, and whether all of a job's nodes must meet the same one."""
    if len(text) > limits.TEXT_CHARS:
        raise InvalidError(f"it is over {limits.TEXT_CHARS:,} characters long", "shorten it")
    if "*" in text:
        raise InvalidError(
            f"{quoted(text)} counts nodes by feature, which is not supported",
            "ask for features that every node must have, or name the nodes with --nodelist",
        )
    tokens = deque(re.findall(rf"{_FEATURE}|\S", text.lower().replace(",", "&")))
    if not tokens:
        return (), False
    same = "[" in tokens
    if same:
        _check_brackets("".join(tokens))
    alternatives = _expression(tokens, 0)
    if tokens:
        raise _misplaced(tokens[0])
    return alternatives, same


def _check_brackets(written: str) -> None:
    """The nodes agree on the whole alternative, so every choice must be within the brackets."""
    before, _, rest = written.partition("[")
    inside, _, after = rest.partition("]")
    if "[" in rest or "|" in before + after:
        raise InvalidError(
            "there is a choice besides the one in [ ]", "put them all in one, as in [(a&x)|(b&y)]"
        )
    if "&" in re.sub(r"\([^()]*\)", "", inside):
        raise InvalidError('"&" in [ ] is not supported', "use parentheses, as in [(a&b)|c]")


def _expression(tokens: deque[str], depth: int) -> Alternatives:
    so_far = _operand(tokens, depth)
    while tokens and tokens[0] in ("&", "|"):
        operator, other = tokens.popleft(), _operand(tokens, depth)
        if operator == "&":
            joined = [tuple(sorted({*left, *right})) for left in so_far for right in other]
        else:
            joined = [*so_far, *other]
        so_far = tuple(dict.fromkeys(joined))
        if len(so_far) > limits.FEATURE_ALTERNATIVES:
            raise InvalidError(
                f"it comes to over {limits.FEATURE_ALTERNATIVES} alternatives", "simplify it"
            )
    return so_far


def _operand(tokens: deque[str], depth: int) -> Alternatives:
    if not tokens:
        raise InvalidError("a feature is missing at the end", _FORM)
    token = tokens.popleft()
    if re.fullmatch(_FEATURE, token):
        return ((token,),)
    if (closing := {"(": ")", "[": "]"}.get(token)) is None:
        raise _misplaced(token)
    if depth == _MOST_DEPTH:
        raise InvalidError(f"it is nested over {_MOST_DEPTH} deep", "simplify it")
    inside = _expression(tokens, depth + 1)
    if not tokens:
        raise InvalidError(f'a "{token}" is not closed', f'add a "{closing}"')
    if (token := tokens.popleft()) != closing:
        raise _misplaced(token)
    return inside


def _misplaced(token: str) -> InvalidError:
    return InvalidError(f"{quoted(token)} is out of place", _FORM)
