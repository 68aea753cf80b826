import re
from importlib.resources import files
from pathlib import Path

import pytest
from rich.color import ColorSystem

from quarterdeck.engine.api.errors import InvalidError
from quarterdeck.engine.api.home import Home
from quarterdeck.tui.theme import COLOURS, load_themes

DARK = files("quarterdeck.themes").joinpath("dark.toml").read_text()


def themes_with(folder, data):
    (folder / "themes").mkdir()
    (folder / "themes" / "My Own.toml").write_bytes(data)
    return load_themes(Home.at(str(folder)))


def luminance(theme, name):
    linear = [
        value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4
        for value in theme.style(name).color.triplet.normalized
    ]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def test_every_colour_of_text_can_be_read_on_its_background(tmp_path):
    themes = load_themes(Home.at(str(tmp_path)))
    assert [(theme.name, theme.dark) for theme in themes] == [("dark", True), ("light", False)]
    for theme in themes:
        for name in COLOURS[COLOURS.index("text") :]:
            low, high = sorted((luminance(theme, name), luminance(theme, "background")))
            assert (high + 0.05) / (low + 0.05) >= 4.5, (theme.name, name)


def test_no_colour_is_written_in_the_code():
    for path in Path(str(files("quarterdeck.tui"))).resolve().rglob("*"):
        if path.suffix in (".py", ".tcss"):
            assert not re.search(r"#[0-9a-fA-F]{6}\b", path.read_text()), path


def test_a_users_theme_saved_on_windows_is_read(tmp_path):
    text = DARK.replace("#6cb6ff", "#ABCDEF").replace("\n", "\r\n")
    own = themes_with(tmp_path, text.encode("utf-8-sig"))[-1]
    assert (own.name, own.style("bold accent").color.name) == ("my-own", "#abcdef")


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("dark = true", "dark = ", "line 3"),
        ("dark = true", "", "dark = true"),
        ("[colours]", "[colors]", "no [colours] table"),
        ("accent =", "acent =", "no colour is named acent"),
        ("accent =", "# accent =", "lacks accent"),
        ('"#6cb6ff"', '"blue"', "accent is 'blue'"),
        ('"#6cb6ff"', "7", "accent is 7"),
    ],
)
def test_a_bad_theme_is_one_line_that_names_the_file(tmp_path, old, new, said):
    with pytest.raises(InvalidError) as caught:
        themes_with(tmp_path, DARK.replace(old, new).encode())
    assert "My Own.toml" in str(caught.value)
    assert said in str(caught.value)
    assert "\n" not in str(caught.value)


def test_with_256_colours_the_selection_and_the_header_still_stand_out(tmp_path):
    for theme in load_themes(Home.at(str(tmp_path))):
        reduced = theme.in_256_colours()
        sent = {
            reduced.style(name).color.downgrade(ColorSystem.EIGHT_BIT).number
            for name in ("background", "surface", "selection", "good.faint")
        }
        assert len(sent) == 4, theme.name
