"""Keeping a link to each node open, and passing what comes over it to the engine."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import random
import time
from collections.abc import Coroutine
from functools import partial

from quarterdeck.agents.messages import Ended, Retire, ToEngine, WantParcel
from quarterdeck.engine.api.errors import QuarterdeckError
from quarterdeck.engine.core.cluster import NodeConfig
from quarterdeck.engine.runtime.agent_link import AgentLink, LinkError
from quarterdeck.engine.runtime.dial.dialer import Dialer
from quarterdeck.engine.runtime.driver import Driver
from quarterdeck.engine.runtime.parcels import Parcels
from quarterdeck.engine.runtime.pipe import DialError
from quarterdeck.engine.runtime.results import bring_back

FIRST_RETRY_S = 0.25
LAST_RETRY_S = 30
LOGIN_RETRY_S = 600
"""Rarely, since failed logins get a user banned. New credentials are tried at once."""
_STABLE_S = 2

log = logging.getLogger(__name__)


class Fleet:
    def __init__(self, driver: Driver, parcels: Parcels, spare_dir: str) -> None:
        self._driver, self._parcels, self._spare_dir = driver, parcels, spare_dir
        self._engine = engine = driver.engine
        self._dialer = Dialer(engine.state.cluster.ssh)
        self._links: dict[str, AgentLink] = {}
        self._retry = {name: asyncio.Event() for name in engine.state.nodes}
        self._retrying: set[str] = set()
        self._locked_keys: dict[str, tuple[str, ...]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._collecting: set[tuple[AgentLink, int]] = set()
        self._retiring = False

    def start(self) -> None:
        for node in self._engine.state.nodes.values():
            self._spawn(self._keep_linked(node.config))

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def link(self, node: str) -> AgentLink | None:
        contact = self._engine.links.contacts.get(node)
        return self._links.get(node) if contact and contact.in_reach else None

    def connecting(self) -> list[str]:
        """The nodes whose latest login has had no answer yet."""
        return [
            name
            for name, contact in self._engine.links.contacts.items()
            if not contact.in_reach and (contact.fault is None or name in self._retrying)
        ]

    def locked_keys(self) -> tuple[str, ...]:
        return tuple(sorted({key for keys in self._locked_keys.values() for key in keys}))

    def log_in(self, passphrases: dict[str, str]) -> None:
        self._dialer.passphrases.update(passphrases)
        self._try_again([name for name in self._retry if self.link(name) is None])

    def use_ssh_agent(self, path: str) -> None:
        if path != self._dialer.auth_sock:
            self._dialer.auth_sock = path
            contacts = self._engine.links.contacts
            self._try_again([name for name in contacts if contacts[name].needs_login])

    def retire_agents(self) -> None:
        self._retiring = True
        for name in self._retry:
            if link := self.link(name):
                link.send(Retire())

    def _try_again(self, names: list[str]) -> None:
        for name in names:
            self._retrying.add(name)
            self._retry[name].set()

    def _spawn(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _keep_linked(self, node: NodeConfig) -> None:
        name, retry, delay_s = node.name, self._retry[node.name], FIRST_RETRY_S
        while not self._retiring:
            retry.clear()
            try:
                if await self._serve(node) > _STABLE_S:
                    delay_s = FIRST_RETRY_S
            except Exception as error:
                self._dial_failed(name, error)
            if not retry.is_set():
                self._retrying.discard(name)
            needs_login = self._engine.links.contacts[name].needs_login
            pause_s = LOGIN_RETRY_S if needs_login else delay_s * random.uniform(0.8, 1.2)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(retry.wait(), pause_s)
            delay_s = min(delay_s * 2, LAST_RETRY_S)

    def _dial_failed(self, name: str, error: Exception) -> None:
        links = self._engine.links
        if not isinstance(error, DialError):
            log.error("%s: a bug in the link", name, exc_info=error)
            error = DialError("the engine met a bug", "see its log")
        if str(error) != links.contacts[name].fault:
            log.warning("%s: %s", name, error)
        self._locked_keys[name] = error.locked_keys
        link = links.contacts[name].link
        self._driver.feed(partial(links.failed, name, link, str(error), error.needs_login))

    async def _serve(self, node: NodeConfig) -> float:
        """Open a link and serve it until it ends. Return for how many seconds it lasted."""
        name, links = node.name, self._engine.links
        link = AgentLink(await self._dialer.open(node, self._engine.store.cluster_id))
        self._links[name], self._locked_keys[name], opened_s = link, (), time.monotonic()
        log.info("%s: link open", name)
        try:
            links.opened(name, link)
            async for message in link.messages():
                self._route(name, link, message)
        except LinkError as error:
            log.warning("%s: %s", name, error)
            fault = "its agent was stopped" if self._retiring else f"{error}; trying again"
            self._driver.feed(partial(links.failed, name, link, fault))
        finally:
            link.close()
        return time.monotonic() - opened_s

    def _route(self, name: str, link: AgentLink, message: ToEngine) -> None:
        if isinstance(message, WantParcel):
            link.send(self._parcels.chunk(message.digest, message.offset))
        elif isinstance(message, Ended) and message.result_bytes:
            if (link, message.attempt) not in self._collecting:
                self._collecting.add((link, message.attempt))
                self._spawn(self._collect(name, link, message))
        else:
            self._pass_on(name, link, message)

    def _pass_on(self, name: str, link: AgentLink, message: ToEngine) -> None:
        with contextlib.suppress(QuarterdeckError):  # Logged, and the link is reset.
            self._driver.feed(partial(self._engine.links.receive, name, link, message))

    async def _collect(self, name: str, link: AgentLink, ended: Ended) -> None:
        """A job ends, for whoever waits on it, only once its files are back."""
        state, began_s = self._engine.state, time.monotonic()
        try:
            if attempt := state.attempts.get(ended.attempt):
                folder = self._engine.store.specs.get(state.jobs[attempt.job].spec).submit_dir
                trouble = await bring_back(link, ended, folder, self._spare_dir)
                ended = ended.replace(
                    message="; ".join(filter(None, (ended.message, trouble))),
                    ago_s=ended.ago_s + int(time.monotonic() - began_s),
                )
            self._pass_on(name, link, ended)
        except LinkError:
            link.close()  # The agent reports the end again on the next one.
        finally:
            self._collecting.discard((link, ended.attempt))
