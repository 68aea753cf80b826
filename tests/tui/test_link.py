import asyncio

from textual.app import App

from quarterdeck.tui.link import Feed


class Slow:
    """A question whose answers come only when the test lets them."""

    def __init__(self, app):
        self.question, self.asked, self.shown = "old", [], []
        self.in_flight, self.let_through = asyncio.Event(), asyncio.Event()
        self.feed = Feed(app, self.fetch, self.shown.append, self.shown.append)

    async def fetch(self):
        self.asked.append(question := self.question)
        self.in_flight.set()
        await self.let_through.wait()
        return question


async def test_an_answer_to_a_question_that_has_changed_is_dropped():
    async with App().run_test() as pilot:
        slow = Slow(pilot.app)
        slow.feed.refresh()
        await slow.in_flight.wait()
        slow.question = "new"
        slow.feed.restart()
        slow.let_through.set()
        await pilot.app.workers.wait_for_complete()
        assert (slow.asked, slow.shown) == (["old", "new"], ["new"])


async def test_a_burst_of_refreshes_makes_one_more_call():
    async with App().run_test() as pilot:
        slow = Slow(pilot.app)
        slow.feed.refresh()
        await slow.in_flight.wait()
        for _ in range(100):
            slow.feed.refresh()
        slow.let_through.set()
        await pilot.app.workers.wait_for_complete()
        assert slow.asked == slow.shown == ["old", "old"]
