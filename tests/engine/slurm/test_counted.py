from hypothesis import given
from hypothesis import strategies as st

from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.text import visible
from quarterdeck.engine.slurm.counted import GRES_COUNT, named_gres, parse_licenses
from quarterdeck.engine.slurm.units import parse_gres

counts = st.dictionaries(st.from_regex(r"[a-f][a-z0-9_]{0,6}", fullmatch=True), st.integers(1, 999))


@given(counts)
def test_names_and_counts_come_back_in_lower_case(meant):
    text = ",".join(f"{name.upper()}:{count}" for name, count in meant.items())
    assert parse_licenses(text) == named_gres(parse_gres(text)) == meant


@given(st.text("ab19:,*@=|T \n\x1b") | st.text())
def test_any_text_is_read_or_refused_in_one_line(text):
    for parse in (parse_licenses, lambda text: named_gres(parse_gres(text))):
        try:
            message, found = "", parse(text)
        except InvalidError as error:
            message, found = str(error), {}
        assert visible(message) == message
        assert all(0 < count <= GRES_COUNT for count in found.values())
