from hypothesis import given
from hypothesis import strategies as st

from quarterdeck.tui.scrollback import LINE_CHARS, MOST_LINES, Scrollback

PIECES = [
    *(
        b"\x1b[31m",
        b"\x1b[0m",
        b"\x1b[38;5;",
        b"\x1b[2J",
        b"\x1b]8;;file:///x\x1b\\",
        b"\x1b]0;t\x07",
    ),
    *(
        b"\x1b",
        b"\r",
        b"\n",
        b"\r\n",
        b"\t",
        b"\x08",
        b"m",
        b"[",
        b"ab",
        "漢字🙂".encode(),
        b"\xc2\x9b",
    ),
]
outputs = st.lists(st.sampled_from(PIECES) | st.binary(max_size=4), max_size=40).map(b"".join)


def fed(*chunks):
    scrollback = Scrollback()
    for chunk in chunks:
        scrollback.feed(chunk)
    return scrollback.lines()


def shown(*chunks):
    return [line.plain for line in fed(*chunks)]


def test_a_character_split_between_chunks_is_whole():
    data = "naïve 漢字\n".encode()
    assert shown(*(data[i : i + 1] for i in range(len(data)))) == ["naïve 漢字"]


def test_a_progress_bar_shows_its_latest_frame():
    assert shown(b"start\n 10%\r 50%\r") == ["start", " 50%"]
    assert shown(b"\r 10%", b"\r100%\r\ndone\r\n") == ["100%", "done"]


def test_a_progress_bar_that_never_ends_its_line_stays_one_line():
    frames = [b"".join(b"\rstep %d" % (100 * i + j) for j in range(100)) for i in range(200)]
    assert shown(*frames) == ["step 19999"]


def test_a_colour_lasts_across_lines_until_it_is_reset():
    first, second = fed(b"\x1b[31mred\nstill\x1b[0m plain\n")
    assert [span.style.color.number for span in (*first.spans, *second.spans)] == [1, 1]
    assert (second.spans[0].end, second.plain) == (len("still"), "still plain")


def test_other_escape_codes_are_dropped():
    codes = b"\x1b[2J\x1b[Ha\x1b]0;title\x07b\x1b]52;c;eA==\x1b\\c\x1b(Bd\x1bce\x1b[?1049h\x07\n"
    assert shown(codes) == ["abcde"]


def test_memory_is_bounded_by_many_lines_and_by_one_long_one():
    assert shown(*[b"line\n" * 1000] * 15, b"last\n")[-MOST_LINES - 1 :] == (
        ["line"] * (MOST_LINES - 1) + ["last"]
    )
    lines = shown(*[b"x" * 5000] * 10)
    assert lines == ["x" * LINE_CHARS] * (50_000 // LINE_CHARS)


@given(outputs)
def test_no_output_reaches_the_terminal_as_a_control_or_a_link(data):
    for line in fed(data):
        assert not any(ord(c) < 0x20 or 0x7F <= ord(c) < 0xA0 for c in line.plain)
        assert not any(span.style.link for span in line.spans)


@given(outputs, st.integers(0, 200))
def test_where_a_chunk_ends_makes_no_difference(data, cut):
    assert fed(data[:cut], data[cut:]) == fed(data)
