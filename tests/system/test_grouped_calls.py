"""Calls that come while a batch is being served share the next one, and fail only by themselves."""

import asyncio

from shunter.system.grouped_calls import GroupedCalls


class Server:
    def __init__(self):
        self.batches, self.go_on = [], asyncio.Event()
        self.call = GroupedCalls(self._serve)

    async def _serve(self, numbers):
        self.batches.append(list(numbers))
        await self.go_on.wait()
        return [12 // number for number in numbers]

    async def start(self, *numbers):
        calls = [asyncio.create_task(self.call(number)) for number in numbers]
        await asyncio.sleep(0)
        return calls


async def test_the_first_call_goes_alone_and_the_rest_together():
    server = Server()
    calls = await server.start(1, 2, 3, 4)
    server.go_on.set()
    assert await asyncio.gather(*calls) == [12, 6, 4, 3]
    assert server.batches == [[1], [2, 3, 4]]


async def test_a_bad_item_fails_only_its_own_call():
    server = Server()
    calls = await server.start(1, 2, 0, 4)
    server.go_on.set()
    *before, error, after = await asyncio.gather(*calls, return_exceptions=True)
    assert (before, type(error), after) == ([12, 6], ZeroDivisionError, 3)


async def test_the_others_are_served_when_the_caller_that_serves_them_is_cancelled():
    server = Server()
    first, second, third, fourth = await server.start(1, 2, 3, 4)
    for cancelled, batches in ((first, 2), (second, 3)):
        cancelled.cancel()
        while len(server.batches) < batches:
            await asyncio.sleep(0)
    server.go_on.set()
    assert [await third, await fourth] == [4, 3]
    assert server.batches == [[1], [2, 3, 4], [3, 4]]
