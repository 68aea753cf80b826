"""Actions that every list has."""

from __future__ import annotations

from quarterdeck.tui.actions.action import Action, Group

_LISTS = "queue nodes gpus history events"

GROUPS = (
    Group(
        "Overview and Events",
        "overview events",
        (Action("visit", "enter", "Go to the job or node", "go to"),),
        on_selection=True,
    ),
    Group(
        "Lists",
        _LISTS,
        (
            Action("next_tab", "tab", "Next detail tab", "detail"),
            Action("previous_tab", "shift+tab", "Previous detail tab"),
            Action("zoom_detail", "z", "Enlarge the details, or not"),
            Action("mark", "space x", "Mark the row, or unmark it"),
            Action("mark_range", "X", "Mark from the last mark on"),
            Action("mark_all", "ctrl+a", "Mark all that are listed"),
            Action("choose_sort", "S", "Sort by…"),
            Action("invert_sort", "I", "Invert the sort"),
            Action("choose_columns", "|", "Choose the columns"),
            Action("saved_filters", "F", "Use or save a filter"),
        ),
        on_selection=True,
    ),
    Group(
        "History",
        "history",
        (
            Action(
                "reports", "U", "Report on use, cost or capacity", "reports", needs="DescribeLedger"
            ),
        ),
    ),
    Group(
        "Reports",
        "reports",
        (
            Action("next_report", "tab right l", "Next report", "next"),
            Action("previous_report", "shift+tab left h", "Previous report"),
            Action("next_grouping", "b", "Group by something else", "by"),
            Action("next_period", "p", "Next period", "period"),
            Action("narrow_report", "/", "Narrow by user, account or date", "narrow"),
            Action(
                "save_report",
                "s ctrl+s",
                "Save it to a file",
                "save",
                unless="Only a report with rows can be saved, and not Capacity",
            ),
            Action("remake_report", "r", "Work it out again", "again"),
        ),
    ),
    Group(
        "The filter bar",
        "filter",
        (
            Action("complete", "tab", "Complete a key or a value", "complete"),
            Action("complete_back", "shift+tab", "The completion before"),
        ),
    ),
    Group(
        "Menus",
        "menu",
        (
            Action("pick", "enter space", "Pick the line", "pick"),
            Action("remove_filter", "d delete", "Remove the saved filter", "remove"),
        ),
    ),
)
