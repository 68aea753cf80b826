import pytest
from hypothesis import given
from hypothesis import strategies as st

from quarterdeck.engine.api import limits
from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.slurm.hostlist import compress, expand


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("b04-[09-10]", "b04-09 b04-10"),
        ("listserv01,listserv3", "listserv01 listserv3"),
        ("n[8-10,01]", "n8 n9 n10 n01"),
        ("n[099-100].lab", "n099.lab n100.lab"),
        ("r[1-2]n[1-2]", "r1n1 r1n2 r2n1 r2n2"),
        ("b, a\tb\n", "b a b"),
        ("n[1, 3 - 4]", "n1 n3 n4"),
        ("", ""),
    ],
)
def test_expands_in_order_with_padding(text, names):
    assert expand(text) == names.split()


@pytest.mark.parametrize(
    ("names", "text"),
    [
        ("b04-09 b04-10", "b04-[09-10]"),
        ("listserv01 listserv3", "listserv[01,3]"),
        ("n9 n10 n011", "n[9-10,011]"),
        ("n2 n1 login n3", "n[2,1],login,n3"),
        ("n1.lab n2.lab", "n[1-2].lab"),
        ("login login", "login,login"),
    ],
)
def test_compresses_neighbours_only(names, text):
    assert compress(names.split()) == text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("n[1-2", "don't pair up"),
        ("n1]", "don't pair up"),
        ("n[[1]]", "don't pair up"),
        ("n[]", "not a number"),
        ("n[a-c]", "not a number"),
        ("n[3-1]", "backwards"),
        ("n[0-999999999999999999]", "over 100,000 names"),
        ("n[1-1000][1-1000][1-1000]", "over 100,000 names"),
        ("a[1-60000],b[1-60000]", "over 100,000 names"),
        ("n" * 300 + "[1-99999]", "characters long"),
    ],
)
def test_refuses_with_the_cause(text, cause):
    with pytest.raises(InvalidError, match=cause):
        expand(text)


def test_takes_as_many_names_as_the_limit():
    assert len(expand(f"n[1-{limits.HOST_LIST_NAMES}]")) == limits.HOST_LIST_NAMES


@given(
    st.lists(
        st.from_regex(r"(n|a1-)?(0{0,2}(8|9|10|11|99|100)|[0-9]{17,21}|x)(\.y)?", fullmatch=True)
    )
)
def test_order_and_padding_survive_a_round_trip(names):
    assert expand(compress(names)) == names


@given(st.text("n019-,[] \n²"))
def test_any_text_gives_names_or_one_line(text):
    try:
        names = expand(text)
    except InvalidError as error:
        names = [str(error)]
    assert all(name and name.isprintable() for name in names)
