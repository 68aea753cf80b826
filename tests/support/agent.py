"""A real agent from the real bundle, spoken to through its relay as the engine would."""

import contextlib
import os
import select
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

from quarterdeck.agents import bundle
from quarterdeck.agents.enclosure import cgroups
from quarterdeck.agents.folder import AttemptFolder
from quarterdeck.agents.keeper import journal
from quarterdeck.agents.messages.attempts import Began, Ended, Launch
from quarterdeck.agents.messages.base import PROTOCOL
from quarterdeck.agents.messages.catalog import TO_ENGINE
from quarterdeck.agents.messages.files import Answer, ReadResult
from quarterdeck.agents.messages.link import Hello, Welcome
from quarterdeck.agents.relay import MARKER
from quarterdeck.wire.frames import FrameReader, frame
from support.waiting import wait_for


def all_pids():
    """Not by `Path.glob`, which may raise if a process exits as it looks inside."""
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def children_of(parent):
    return [pid for pid in all_pids() if stat_fields(pid)[1:2] == [str(parent)]]


def stat_fields(pid):
    """Those of /proc/PID/stat from the state on, or none if the process has gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    except OSError:
        return []


def alive(pid):
    return stat_fields(pid)[:1] not in ([], ["Z"], ["X"])


def processes_with(variable):
    """The live processes whose environment holds this NAME=VALUE."""
    found = []
    for pid in all_pids():
        with contextlib.suppress(OSError):
            if os.fsencode(variable) in Path(f"/proc/{pid}/environ").read_bytes().split(b"\0"):
                found.append(pid)
    return found


class Link:
    def __init__(self, node):
        self.node = node
        self.relay = node.run("relay", "--dir", str(node.state))
        self.inbox = []
        self._reader = FrameReader(TO_ENGINE)

    def open(self):
        assert self.relay.stdout.read(len(MARKER)) == MARKER, self.relay.stderr.read()
        return self

    def send(self, *messages):
        data = b"".join(each if isinstance(each, bytes) else frame(each) for each in messages)
        while data:
            data = data[self.relay.stdin.write(data) :]

    def expect(self, kind, timeout_s=60, **fields):
        """Take the first message of this kind with these fields out of the inbox."""
        deadline = time.monotonic() + timeout_s
        while True:
            for message in self.inbox:
                if isinstance(message, kind) and fields.items() <= vars(message).items():
                    self.inbox.remove(message)
                    return message
            assert self.read(deadline), f"closed before {kind.__name__}: {self.node.log()}"

    def expect_closed(self):
        deadline = time.monotonic() + 60
        while self.read(deadline):
            pass

    def ask(self, call):
        self.send(call)
        return self.expect(Answer, call=call.call)

    def start(self, attempt, script, **fields):
        self.send(self.node.launch(attempt, script, **fields))
        return self.expect(Began, attempt=attempt)

    def finish(self, attempt, script, **fields):
        self.send(self.node.launch(attempt, script, **fields))
        return self.expect(Ended, attempt=attempt)

    def result(self, ended):
        data = b""
        while len(data) < ended.result_bytes:
            answer = self.ask(ReadResult(len(data), ended.attempt, len(data)))
            assert answer.data, answer.error
            data += answer.data
        return data

    def close(self):
        self.relay.kill()
        with self.relay:
            pass

    def read(self, deadline):
        ready = select.select([self.relay.stdout], [], [], max(0, deadline - time.monotonic()))[0]
        assert ready, f"timed out with {str(self.inbox)[-2000:]}: {self.node.log()}"
        data = self.relay.stdout.read(1 << 20)
        self.inbox += self._reader.feed(data)
        return data


class Node:
    def __init__(self, folder, python=sys.executable, **popen):
        self.python, self.popen = python, popen
        # Sweeps go by the cluster's id, so tests that run at once must not share one.
        self.state = folder / uuid.uuid4().hex / "n1"
        self.home, self.work = folder / "home", folder / "work"
        self.state.parent.mkdir()
        self.home.mkdir()
        self.work.mkdir()
        self.tmp = folder / "node-tmp"
        self.tmp.mkdir()
        self.bundle = folder / "bundle.pyz"
        self.bundle.write_bytes(bundle.build())
        self.tag = {"TEST_NODE": str(folder)}
        """In the environment of every process that the test starts."""
        self.env = {"HOME": str(self.home), "PATH": "/usr/bin:/bin", **self.tag}
        self.env["TMPDIR"] = str(self.tmp)
        self.links = []

    def run(self, *arguments):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [self.python, self.bundle, *arguments]
        return subprocess.Popen(command, bufsize=0, env=self.env, cwd="/", **pipes, **self.popen)

    def dial(self):
        self.links.append(Link(self))
        return self.links[-1]

    def connect(self, epoch=1):
        link = self.dial().open()
        link.send(Hello(PROTOCOL, epoch))
        link.welcome = link.expect(Welcome)
        return link

    def launch(self, attempt, script, environment=None, **fields):
        return Launch(
            attempt=attempt,
            label=str(attempt),
            script=script if script.startswith("#!") else f"#!/bin/bash\n{script}\n",
            arguments=(),
            environment={"PATH": "/usr/bin:/bin", **self.tag, **(environment or {})},
            variables={},
            workdir=str(self.work),
            workdir_required=False,
            stdout=f"{attempt}.out",
            stderr=f"{attempt}.out",
            kill_wait_s=1,
        ).replace(**fields)

    def output(self, attempt):
        return (self.work / f"{attempt}.out").read_text()

    def written(self, name):
        """Wait for a job to write a whole line to this file."""
        path = self.work / name
        wait_for(lambda: path.exists() and path.read_text().endswith("\n"), what=name)
        return path.read_text().strip()

    def job_processes(self, attempt):
        return processes_with(f"QDECK_ATTEMPT={self.state}/attempts/{attempt}")

    def footprint(self, attempt):
        progress = journal.read(AttemptFolder(f"{self.state}/attempts/{attempt}"))
        return progress and progress.footprint

    def children(self, parent):
        pids = processes_with(f"TEST_NODE={self.tag['TEST_NODE']}")
        return [pid for pid in pids if stat_fields(pid)[1:2] == [str(parent)]]

    def agent_pid(self):
        return int((self.state / "agent.pid").read_text())

    def kill_agent(self):
        self.kill(self.agent_pid())

    def kill(self, pid):
        os.kill(pid, signal.SIGKILL)
        wait_for(lambda: not alive(pid), what=f"process {pid} to die")

    def log(self):
        path = self.state / "agent.log"
        return path.read_text()[-4000:] if path.exists() else ""

    def close(self):
        for link in self.links:
            link.close()
        while pids := processes_with(f"TEST_NODE={self.tag['TEST_NODE']}"):
            for pid in pids:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        for path in self.state.glob("attempts/[0-9]*"):
            if footprint := self.footprint(path.name):
                cgroups.remove(footprint.cgroups.values())
        assert "Traceback" not in self.log(), self.log()
