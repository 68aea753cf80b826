import pytest
from hypothesis import given
from hypothesis import strategies as st

from quarterdeck.engine.api import limits
from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.text import visible
from quarterdeck.engine.slurm.features import parse_constraint


@pytest.mark.parametrize(
    ("text", "meant", "same"),
    [
        ("", "", False),
        ("B,a & a", "ab", False),
        ("a|b&c", "ac bc", False),
        ("a&b|c", "ab c", False),
        ("a|(b&c)", "a bc", False),
        ("[a|b]&c", "ac bc", True),
        ("[(a&b)|c]", "ab c", True),
    ],
)
def test_reads_a_constraint_from_left_to_right(text, meant, same):
    assert parse_constraint(text) == (tuple(map(tuple, meant.split())), same)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[a*2&b*4]", "counts nodes"),
        ("a&", "missing at the end"),
        ("a||b", '"|" is out of place'),
        ("a b", '"b" is out of place'),
        ("[a b]", '"b" is out of place'),
        ("(a|b", "not closed"),
        ("(a|b]", '"]" is out of place'),
        ("[a|b]&(c|d)", "put them all in one"),
        ("[a&b]", "use parentheses"),
        ("[(a|b)&(c|d)]", "use parentheses"),
        ("(" * 500, "nested"),
        ("&".join(f"(a{n}|b{n})" for n in range(40)), "over 64 alternatives"),
    ],
)
def test_refuses_with_the_cause(text, words):
    with pytest.raises(InvalidError) as caught:
        parse_constraint(text)
    assert words in str(caught.value)


def joined(parts):
    """The text of an expression, and Python's for the same, with its order spelt out."""
    (text, python), rest = parts
    for operator, (other_text, other_python) in rest:
        text, python = f"{text}{operator}{other_text}", f"({python}){operator}({other_python})"
    return f"({text})", python


expressions = st.recursive(
    st.sampled_from("abcd").map(lambda name: (name, name)),
    lambda inner: st.tuples(
        inner, st.lists(st.tuples(st.sampled_from("&|"), inner), max_size=3)
    ).map(joined),
    max_leaves=10,
)


@given(expressions, st.sets(st.sampled_from("abcd")))
def test_a_node_meets_an_alternative_just_if_the_expression_holds(expression, features):
    text, python = expression
    holds = eval(python, {name: name in features for name in "abcd"})
    assert any(map(features.issuperset, parse_constraint(text)[0])) == holds


@given(st.text("ab&|,()[] \n\x1b") | st.text())
def test_any_text_is_read_or_refused_in_one_line(text):
    try:
        alternatives, _ = parse_constraint(text)
    except InvalidError as error:
        message = str(error)
    else:
        message = ""
        assert all(alternatives)
        assert len(alternatives) <= limits.FEATURE_ALTERNATIVES
    assert visible(message) == message
