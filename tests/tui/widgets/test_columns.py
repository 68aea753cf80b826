from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from quarterdeck.tui.cells import plain
from quarterdeck.tui.widgets.columns import Column, Grid


def grid():
    return Grid(
        [
            Column("NAME", plain, least=6, most=20),
            Column("EXTRA", lambda _: plain("extra"), rank=1),
            Column("END", lambda _: plain("|")),
        ]
    )


@given(st.lists(st.text("a漢🙂é\u0301[/]\n\x1b ", max_size=30), min_size=1), st.integers(12, 200))
def test_columns_line_up_whatever_the_characters(names, width):
    heading, lines = grid().lay_out(names, width)
    assert {cell_len(line.plain[: line.plain.index("|")]) for line in lines} == {
        heading.plain.index("END")
    }
    assert all(line.cell_len <= width for line in lines)


def test_the_least_needed_column_goes_before_another_is_cut_too_short():
    assert grid().lay_out(["a-long-name"], 40)[1][0].plain.split() == ["a-long-name", "extra", "|"]
    assert grid().lay_out(["a-long-name"], 18)[1][0].plain.split() == ["a-lon…", "extra", "|"]
    assert grid().lay_out(["a-long-name"], 17)[1][0].plain.split() == ["a-long-name", "|"]
