import json
import tomllib

from hypothesis import given
from hypothesis import strategies as st

from quarterdeck.engine.config.lines import find_lines

TRICKY = """\
# [[nodes]] in a comment
motd = \"""
[[nodes]]
cpus = 1 \\\""" still inside
\"""\"
path = 'C:\\'
when = 2024-01-02 03:04:05 # a date
[[nodes]]
a . "b.c" = { d = [1,
  2], e = '''it's
''' }
[[nodes]]
[[nodes.disks]]
[nodes.disks.label]
text = "# not a comment ]"
"""


def places(value, place=()):
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*place, key), inner
            yield from places(inner, (*place, key))


def test_strings_and_comments_that_look_like_toml_are_passed_over():
    lines = find_lines(TRICKY)
    assert set(lines) == {place for place, _ in places(tomllib.loads(TRICKY))}
    assert lines["path",] == 6
    assert lines["nodes", 0] == 8
    assert lines["nodes", 0, "a", "b.c", "d", 1] == 10
    assert lines["nodes", 1, "disks", 0, "label", "text"] == 15


HERE = object()
"""A number that is written as the number of its own line."""
texts = st.text("ab .#=[]{},'\"\\\n", max_size=6)
nested = st.recursive(
    st.just(HERE) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)


def written(value):
    if value is HERE:
        return "@"
    if isinstance(value, list):
        return "[ # ]\n" + "".join(f"{written(item)},\n" for item in value) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(pairs(value)) + "}"
    if "\n" in value and "'''" not in value:
        return f"'''{value}'''"
    return json.dumps(value)


def pairs(table):
    return [f"{json.dumps(key)} = {written(value)}" for key, value in table.items()]


@given(st.lists(st.dictionaries(texts, nested, max_size=3), min_size=1, max_size=3))
def test_every_value_is_found_on_its_line(tables):
    marked = "\n".join(line for table in tables for line in ["[[t]]", *pairs(table)])
    text = "\n".join(line.replace("@", str(n)) for n, line in enumerate(marked.split("\n"), 1))
    lines, values = find_lines(text), dict(places(tomllib.loads(text)))
    assert set(lines) == set(values)
    assert all(lines[place] == value for place, value in values.items() if type(value) is int)
