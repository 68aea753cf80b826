"""Every action, declared once. The key map, the footer, the help and the palette read this table.

The action `x` is on offer while some part of the screen has a method `do_x`, and no method `can_x`
that says no. So two actions can share a key if no screen offers both.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

_KEY_NAMES = {
    "up": "↑",
    "down": "↓",
    "left": "←",
    "right": "→",
    "pageup": "pgup",
    "pagedown": "pgdn",
    "escape": "esc",
    "shift+tab": "⇧tab",
}


@dataclass(frozen=True)
class Action:
    name: str
    keys: str
    """With spaces between them. A key that types a character is named by that character."""
    help: str
    hint: str = ""
    """Its word in the footer. With none, it is not shown there."""

    @property
    def key_names(self) -> list[str]:
        return [_KEY_NAMES.get(key, key.replace("ctrl+", "^")) for key in self.keys.split()]


GROUPS = {
    "Jobs": (
        Action("submit", "s", "Submit a job", "submit"),
        Action("tasks", "enter", "Open an array's tasks", "tasks"),
        Action("log", "l enter", "Follow the output", "log"),
        Action("cancel", "c", "Cancel the job", "cancel"),
        Action("edit", "e", "Edit the job's options", "edit"),
        Action("hold", "h", "Hold a pending job", "hold"),
        Action("release", "u", "Release a held job", "release"),
        Action("requeue", "r", "Requeue: run it again", "requeue"),
        Action("next_tab", "tab right", "Next detail tab", "detail"),
        Action("previous_tab", "shift+tab left", "Previous detail tab"),
        Action("all_jobs", "a", "Old jobs too, or not", "all"),
        Action("stream", "o", "Standard output or error", "out/err"),
    ),
    "Timeline and Power": (
        Action("zoom_in", "+ =", "Zoom in", "zoom in"),
        Action("zoom_out", "-", "Zoom out", "out"),
        Action("earlier", "left h", "Pan to earlier", "earlier"),
        Action("later", "right l", "Pan to later", "later"),
        Action("now", "n", "Back to now", "now"),
        Action("stack", "x", "More or fewer lines a node", "lines"),
    ),
    "Nodes": (
        Action("node_jobs", "enter", "List the node's jobs", "jobs"),
        Action("drain", "d", "Drain the node", "drain"),
        Action("resume", "r", "Resume the node", "resume"),
    ),
    "Demo": (
        Action("pause", "space", "Pause or run the clock", "pause"),
        Action("faster", "> .", "Run the clock faster", "faster"),
        Action("slower", "< ,", "Run the clock slower", "slower"),
    ),
    "Moving": (
        Action("down", "down j", "Down"),
        Action("up", "up k", "Up"),
        Action("page_down", "pagedown ctrl+f", "A page down"),
        Action("page_up", "pageup ctrl+b", "A page up"),
        Action("top", "g home", "To the top"),
        Action("bottom", "G end", "To the end"),
        Action("detail_down", "J", "Scroll the details down"),
        Action("detail_up", "K", "Scroll the details up"),
    ),
    "Forms": (
        Action("send", "enter", "Submit the form's job", "submit"),
        Action("accept", "enter", "Accept what is typed", "accept"),
        Action("confirm", "y enter", "Answer yes", "yes"),
        Action("refuse", "n escape", "Answer no", "no"),
        Action("next_field", "tab down", "Next field", "next field"),
        Action("previous_field", "shift+tab up", "Previous field"),
    ),
    "Views": (
        Action("queue", "1", "Queue"),
        Action("nodes", "2", "Nodes"),
        Action("gpus", "3", "GPUs"),
        Action("timeline", "4", "Timeline"),
        Action("power", "5", "Power"),
    ),
    "Everywhere": (
        Action("filter", "/", "Filter the list", "filter"),
        Action("back", "escape", "Back, or clear the filter", "back"),
        Action("close", "escape q", "Close what is open", "close"),
        Action("shares", "f", "Show the fair-share tree", "shares"),
        Action("alerts", "!", "Show the alerts"),
        Action("theme", "t", "Next theme"),
        Action("palette", ": ctrl+p", "Find an action by name", "actions"),
        Action("help", "?", "Show the keys", "help"),
        Action("quit", "q ctrl+c", "Quit; jobs keep running", "quit"),
    ),
}
ACTIONS = {action.name: action for group in GROUPS.values() for action in group}
ON_THE_SELECTION = [
    action for action in (*GROUPS["Jobs"], *GROUPS["Nodes"]) if action.name != "submit"
]


def key_of(name: str) -> str:
    """For sentences such as "press s"."""
    return ACTIONS[name].key_names[0]


def on_offer(parts: Iterable[object]) -> dict[Action, Callable[[], object]]:
    """What these parts can do now, in the table's order. The first part that can, does."""
    parts = list(parts)
    offers = {}
    for name, action in ACTIONS.items():
        for part in parts:
            if hasattr(part, f"do_{name}") and getattr(part, f"can_{name}", lambda: True)():
                offers[action] = getattr(part, f"do_{name}")
                break
    return offers
