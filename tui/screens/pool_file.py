"""Adding a pool to the cluster file and removing one, as `qdeck pool` does."""

from __future__ import annotations

import re

from quarterdeck.engine.api.errors import InvalidError, UnsupportedError
from quarterdeck.engine.runtime.pools import declaring
from quarterdeck.tui.base_app import BaseApp
from quarterdeck.tui.cells import advice, plain
from quarterdeck.tui.forms.entries import Entry, FieldError, Typed, stated
from quarterdeck.tui.link import in_thread
from quarterdeck.tui.screens.form import Form, Review

_NAME = Entry("name", "Name", "")
_OPTIONS = Entry("options", "Options", "for sbatch or qsub, such as -p batch -A lab", wide=True)
_NEEDED_IF_ELASTIC = ("names", "start", "stop")


def need_the_file(app: BaseApp) -> None:
    if app.simulated:
        raise UnsupportedError("this cluster is simulated, so it has no file to change")
    declaring.check_own_file(app.home, app.workplace.host)


def _entries(provider: str) -> list[Entry]:
    """Those that most pools of this provider state come first."""
    keys = [
        Entry(key, _label(key), help, wide=kind.startswith("COMMAND"))
        for key, (kind, help) in declaring.KEYS.items()
    ]
    keys.sort(key=lambda entry: entry.name not in _NEEDED_IF_ELASTIC)
    return [each for each in (_NAME, _OPTIONS, *keys) if declaring.applies(each.name, provider)]


def _label(key: str) -> str:
    return {"cpus": "CPUs", "gpus": "GPUs"}.get(key, key.replace("_", " ").capitalize())


class PoolForm(Form):
    FAILED = "Not added"
    EMPTY = ""
    hint_accept = "add"

    def __init__(self, provider: str) -> None:
        self._provider, title = provider, f"New {provider} pool"
        super().__init__(title, _entries(provider), title, {})

    def on_mount(self) -> None:
        self.heading.show(advice("It goes into the cluster file, which is then applied."))

    def _settings(self, typed: Typed) -> dict[str, str]:
        given = {entry.name: value for entry in self.fields if (value := stated(typed, entry))}
        return {_NAME.name: self._provider, "provider": self._provider} | given

    async def _check(self, settings: dict[str, str]) -> None:
        """The reader's refusal goes beside the field that it starts with."""
        home = self.app.home
        try:
            await in_thread(lambda: declaring.check_pool(home, settings))
        except InvalidError as error:
            if (key := re.split(r"\W", error.cause)[0]) in (entry.name for entry in self.fields):
                raise FieldError({key: str(error)}) from None
            raise

    async def review(self, typed: Typed) -> Review:
        settings, placeholders = self._settings(typed), {_NAME.name: self._provider}
        if self._provider == "elastic" and not settings.keys() >= {*_NEEDED_IF_ELASTIC}:
            return Review([advice("It needs names, and commands to start and stop.")], placeholders)
        await self._check(settings)
        lines = [plain(" ".join(f"{key}={value}" for key, value in settings.items()))]
        if self._provider != "elastic":
            lines.append(advice("The engine will listen on a TCP port, for its agents."))
        return Review(lines, placeholders)

    async def carry_out(self, typed: Typed) -> None:
        settings, app = self._settings(typed), self.app
        await self._check(settings)
        outcome, warnings = await in_thread(
            lambda: declaring.add_pool(app.home, settings, lambda: app.backend)
        )
        self.finish()
        app.report(*outcome.done, warnings=warnings, errors=outcome.errors)


async def remove_pool(app: BaseApp, name: str) -> None:
    outcome = await in_thread(lambda: declaring.remove_pool(app.home, name, app.backend))
    app.report(*outcome.done, errors=outcome.errors)
