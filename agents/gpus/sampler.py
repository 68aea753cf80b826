"""The child process that touches the driver. It prints a `Survey` a line until nobody reads."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from typing import Callable

from quarterdeck.agents.gpus import smi
from quarterdeck.agents.gpus.survey import INTERVAL_S, TIMEOUT_S, Survey
from quarterdeck.wire import codec


def main(source: str) -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    output = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # A library may print.
    signal.alarm(3 * TIMEOUT_S)  # Should the agent die while the driver hangs, nobody else would.
    survey = _nvml() if source == "nvml" else smi.survey
    while True:
        print(codec.dumps(survey()), file=output, flush=True)
        signal.alarm(INTERVAL_S + 3 * TIMEOUT_S)
        time.sleep(INTERVAL_S)


def _nvml() -> Callable[[], Survey]:
    # No library, no driver, or a binding that is too new for this Python.
    with contextlib.suppress(Exception):
        from quarterdeck.agents.gpus import nvml

        nvml.open_library()
        return nvml.survey
    return smi.survey
