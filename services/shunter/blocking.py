"""The client's calls for code that is not async. Each takes the result that it follows from."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from shunter.client import Client
from shunter.contracts.event import Event
from shunter.contracts.result import Result
from shunter.errors import Refused

T = TypeVar("T")


class Blocking(ABC):
    @abstractmethod
    def _with_client(self, call: Callable[[Client], Awaitable[T]]) -> T: ...

    def run(self, text: str, **fields: Any) -> Result:
        """Route a request, and return its result once it has ended or waits for a person.

        It takes a request's fields, such as `context` and `permissions`, and a `timeout`.
        """
        return self._with_client(lambda client: client.run(text, **fields))

    def answer(self, result: Result, text: str, **fields: Any) -> Result:
        return self._settle(result, Client.answer, text, **fields)

    def approve(self, result: Result, *, by: str, **fields: Any) -> Result:
        return self._settle(result, Client.approve, by=by, **fields)

    def deny(self, result: Result, **fields: Any) -> Result:
        return self._settle(result, Client.deny, **fields)

    def resolve(self, result: Result, text: str | None = None, **fields: Any) -> Result:
        return self._settle(result, Client.resolve, text, **fields)

    def reassign(self, result: Result, agent: str, *, by: str, **fields: Any) -> Result:
        return self._settle(result, Client.reassign, agent, by=by, **fields)

    def cancel(self, result: Result, **fields: Any) -> Result:
        return self._with_client(
            lambda c: c.cancel(result.request_id, tenant=result.tenant, **fields)
        )

    def waiting(self) -> list[Result]:
        return self._with_client(lambda client: client.waiting())

    def trace(self, result: Result) -> list[Event]:
        return self._with_client(lambda c: c.trace(result.request_id, tenant=result.tenant))

    def _settle(
        self, result: Result, command: Callable[..., Awaitable[Result]], *args: Any, **fields: Any
    ) -> Result:
        if not result.waits:
            raise Refused(f"{result.request_id} is {result.status}, and waits for nothing")
        ids = (result.request_id, result.waits[0].wait_id)
        return self._with_client(lambda c: command(c, *ids, *args, tenant=result.tenant, **fields))
