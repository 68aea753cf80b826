"""Loading the part of NVIDIA's binding that the agent calls.

Its 2,400 definitions would take 5 MB, and compiling them 16 MB more, for good. So a forked process
picks those that are needed, and compiles them.
"""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import marshal
import os
import re
import sys
from types import ModuleType
from typing import Any

from quarterdeck.agents.forking import fork

_CALLERS = ("quarterdeck.agents.gpus.nvidia.nvml", "quarterdeck.agents.power.knobs")
"""They write the binding's names out in full, since only those are kept."""
_PART = "pynvml_part"


@functools.lru_cache(maxsize=None)
def load() -> Any:
    reading, writing = os.pipe()
    with open(reading, "rb") as answer:
        with open(writing, "wb") as ours:
            pid = fork(lambda: _send_part(ours.fileno()), [writing], session=False)
        code = answer.read()
    with contextlib.suppress(ChildProcessError):  # The agent leaves its children to the kernel.
        os.waitpid(pid, 0)
    if not code:  # Whatever went wrong, importing all of it either works or says why.
        return importlib.import_module("pynvml")
    module = sys.modules[_PART] = ModuleType(_PART)
    exec(marshal.loads(code), vars(module))
    return module


def _send_part(pipe: int) -> None:
    from quarterdeck.agents.gpus.nvidia.pruning import pruned

    with contextlib.suppress(ImportError, SyntaxError, BrokenPipeError), open(pipe, "wb") as file:
        source = _source_of("pynvml")
        wanted = re.findall(r"\b(?:nvml|NVML)\w+", "".join(map(_source_of, _CALLERS)))
        wanted += re.findall(r"\bNVML_ERROR_\w+", source)  # It looks for those with `dir`.
        marshal.dump(compile(pruned(source, wanted), "pynvml.py", "exec", 0, True, 2), file)


def _source_of(module: str) -> str:
    spec = importlib.util.find_spec(module)
    read = getattr(spec and spec.loader, "get_source", None)
    if not (source := read and read(module)):
        raise ImportError(module)
    return str(source)
