"""The daemon's entry point. `engine.api.starter` runs it, and reads any failure from its output."""

from __future__ import annotations

import asyncio
import gc
import logging
import os
import resource
import sys
from logging.handlers import RotatingFileHandler

from quarterdeck.engine.api.envelope import Failure
from quarterdeck.engine.api.errors import QuarterdeckError, UnavailableError
from quarterdeck.engine.api.home import Home
from quarterdeck.engine.runtime.ownership import AlreadyRunningError, Ownership
from quarterdeck.wire import codec

LOG_BYTES = 4 << 20
LOGS_KEPT = 2

log = logging.getLogger("quarterdeck")


def main(config_dir: str, state_dir: str, *flags: str) -> None:
    if os.fork():
        os._exit(0)
    home = Home(config_dir, state_dir)
    try:
        ownership = Ownership.lock(home)
        _serve(home, ownership, flags)
    except AlreadyRunningError:
        pass
    except QuarterdeckError as error:
        _fail(error)
    except OSError as error:
        place = error.filename or state_dir
        _fail(
            UnavailableError(
                f"the engine can't start: {place}: {error.strerror or error}",
                "free some space there, mend its permissions, or set QDECK_HOME",
            )
        )


def _serve(home: Home, ownership: Ownership, flags: tuple[str, ...]) -> None:
    gc.disable()  # Importing and loading make objects by the million, and no garbage.
    from quarterdeck.engine.runtime.daemon import Daemon  # Only the one that got the lock pays.

    with ownership.claim(take_over="--take-over" in flags):
        _log_to(home.log_file)
        _raise_descriptor_limit()
        daemon = Daemon(home, ownership, to_stop="--to-stop" in flags)
    gc.freeze()
    gc.enable()
    try:
        asyncio.run(daemon.run(listening=_detach))
    except Exception:
        log.exception("the engine failed")
        raise


def _fail(error: QuarterdeckError) -> None:
    print(codec.dumps(Failure.of(error)), flush=True)


def _log_to(path: str) -> None:
    logging.raiseExceptions = False  # A full disk must not turn a log line into a fault.
    handler = RotatingFileHandler(path, maxBytes=LOG_BYTES, backupCount=LOGS_KEPT, delay=True)
    logging.basicConfig(handlers=[handler], format="%(asctime)s %(levelname)s %(message)s")
    log.setLevel(logging.INFO)


def _raise_descriptor_limit() -> None:
    """Each node and each client takes one or more."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 10_000 if hard == resource.RLIM_INFINITY else min(10_000, hard)
    if 0 <= soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _detach() -> None:
    """Closing these pipes is what tells the starter that the engine listens."""
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)


if __name__ == "__main__":
    main(*sys.argv[1:])
