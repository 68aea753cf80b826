import pytest
from hypothesis import given
from hypothesis import strategies as st

from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.spec import After, DependencySpec
from quarterdeck.engine.api.text import visible
from quarterdeck.engine.slurm.dependencies import parse_dependencies


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("", []),
        ("012", [("afterany", "12")]),
        ("AfterOK:1:2_3, singleton", [("afterok", "1"), ("afterok", "2_3"), ("singleton",)]),
        ("after:1+30:2", [("after", "1", 1800), ("after", "2")]),
        ("aftercorr:7_*:7", [("aftercorr", "7")]),
        ("afterany:7_[1,3-5:2]", [("afterany", f"7_{index}") for index in (1, 3, 5)]),
    ],
)
def test_reads_dependencies(text, meant):
    assert parse_dependencies(text) == (tuple(DependencySpec(*one) for one in meant), False)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("afterok:", "it is empty"),
        ("afterok:Submitted batch job 12", "--parsable"),
        ("afterokay:1", "did you mean afterok?"),
        ("afterok:1,", "not a kind"),
        ("singleton:1", "takes no job"),
        ("afterok:1,afterok:2?singleton", "mixes"),
        ("after:1+99999999", "in minutes"),
        ("afterok:1_[0-9000000]", "over 10,000"),
    ],
)
def test_refuses_with_the_cause(text, words):
    with pytest.raises(InvalidError) as caught:
        parse_dependencies(text)
    assert words in str(caught.value)


dependencies = st.builds(
    DependencySpec,
    st.sampled_from([kind for kind in After if kind is not After.SINGLETON]),
    st.from_regex(r"[1-9][0-9]{0,5}(_[1-9][0-9]?)?", fullmatch=True),
    st.integers(0, 1000).map(lambda minutes: minutes * 60),
)


@given(st.lists(dependencies, min_size=2, max_size=6, unique=True), st.sampled_from(",?"))
def test_what_is_written_comes_back(meant, separator):
    text = separator.join(f"{one.kind}:{one.job}+{one.delay_s // 60}" for one in meant)
    assert parse_dependencies(text) == (tuple(meant), separator == "?")


@given(st.lists(st.sampled_from([*After, *":,?_*+[]-%12 \n\x1b٣"])).map("".join) | st.text())
def test_any_text_is_read_or_refused_in_one_line(text):
    try:
        found, _ = parse_dependencies(text)
    except InvalidError as error:
        message = str(error)
    else:
        message = ""
        assert all((one.job is None) == (one.kind is After.SINGLETON) for one in found)
    assert visible(message) == message
