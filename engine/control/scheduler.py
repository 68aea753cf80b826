"""Running the policy against the live state, and keeping its forecast for the views."""

from __future__ import annotations

from quarterdeck.engine.control.clock import Clock
from quarterdeck.engine.control.links import Links
from quarterdeck.engine.control.recorder import Recorder
from quarterdeck.engine.core import starts
from quarterdeck.engine.policy.backfill import Pass
from quarterdeck.engine.policy.forecast import Forecast
from quarterdeck.engine.policy.layout import Layout, Mask

_PLAN_STALE_AFTER_S = 10
"""Time alone changes the plan when a job outlives its limit or its estimate."""
_FRESH_SLOTS = 32
_REUSE_S_PER_SLOT = 0.004
"""A long forecast is reused for several times what it cost, so watchers can't swamp the engine."""


class Scheduler:
    def __init__(self, recorder: Recorder, links: Links, clock: Clock) -> None:
        self._recorder, self._links, self._clock = recorder, links, clock
        self.paused = False
        self._layout = Layout(recorder.state)
        self._passed: tuple[int, int] | None = None
        self._forecast: tuple[Forecast, tuple[int, int], float] | None = None

    @property
    def layout(self) -> Layout:
        if self._layout.token is not self._recorder.state.layout:
            self._layout = Layout(self._recorder.state)
        return self._layout

    @property
    def due(self) -> bool:
        recorder = self._recorder
        idle = self.paused or recorder.trouble is not None or not recorder.state.lines
        return not idle and self._passed != self._moment()

    def usable(self) -> Mask:
        nodes, contacts = self._recorder.state.nodes, self._links.contacts
        return self.layout.mask(
            name for name, node in nodes.items() if node.takes_jobs and contacts[name].ready
        )

    def run(self) -> None:
        recorder, scheduled = self._recorder, self._pass()
        for slot in scheduled.starts:
            placement = slot.placement
            fact = starts.start(
                recorder.state,
                slot.job,
                placement.partition,
                placement.grants(scheduled.layout),
                slot.start,
                backfilled=slot.backfilled,
            )
            recorder.record([fact])
        self._passed = None if scheduled.cut_short else self._moment()

    def forecast(self, *, fresh: bool = False) -> Forecast:
        """Unless it is to be fresh, it may be a moment old, and name tasks that have moved on."""
        steady_s = self._clock.steady_s()
        if self._forecast:
            forecast, moment, made_s = self._forecast
            reuse_s = 0 if fresh else (len(forecast.tasks) - _FRESH_SLOTS) * _REUSE_S_PER_SLOT
            if moment == self._moment() or steady_s < made_s + reuse_s:
                return forecast
        self._forecast = Forecast(self._pass()), self._moment(), steady_s
        return self._forecast[0]

    def _pass(self) -> Pass:
        return Pass(self._recorder.state, self.layout, self.usable(), self._clock.now()).run()

    def _moment(self) -> tuple[int, int]:
        return self._recorder.version, self._clock.now() // _PLAN_STALE_AFTER_S
