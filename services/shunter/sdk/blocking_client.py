"""The client's calls for code that is not async, which `Shunter` and `Harness` both offer.

A call that settles a wait takes the result that shows the wait, and acts on its first one.
"""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from shunter.contracts.event import Event
from shunter.contracts.file import File
from shunter.contracts.recorded_call import RecordedCall
from shunter.contracts.result import Result
from shunter.contracts.takeover import Conversation
from shunter.errors import Refused
from shunter.operations.bulk import BulkReport
from shunter.operations.erasure.models import ErasureReport
from shunter.sdk.client import Client

T = TypeVar("T")


class BlockingClient(ABC):
    @abstractmethod
    def _with_client(
        self, call: Callable[[Client], Awaitable[T]], timeout: float | None = None
    ) -> T:
        """Make the call and wait for it. `timeout` is the one that the call itself was given."""

    def run(self, text: str, **fields: Any) -> Result:
        """Route a request, and return its result once it has ended, waits or is `pending`.

        It takes a request's fields, such as `context` and `permissions`, and a `timeout`.
        The timeout leaves out the time that the services take to start.
        """
        return self._with_client(lambda client: client.run(text, **fields), fields.get("timeout"))

    def answer(self, result: Result, text: str, **fields: Any) -> Result:
        """Answer the question that `result` waits on, and return the result that follows."""
        return self._send_to_first_wait(result, Client.answer, text, **fields)

    def approve(self, result: Result, *, by: str, **fields: Any) -> Result:
        """Approve the tool call that `result` waits on, and return the result that follows.

        `by` names the person who approves. Under an approval rule, `permissions` are those that the
        person holds, and `arguments` has new values for any that they edit. An approval that does
        not count raises `Refused`.
        """
        return self._send_to_first_wait(result, Client.approve, by=by, **fields)

    def deny(self, result: Result, **fields: Any) -> Result:
        """Refuse the tool call that `result` waits on, and return the result that follows."""
        return self._send_to_first_wait(result, Client.deny, **fields)

    def resolve(self, result: Result, text: str | None = None, **fields: Any) -> Result:
        """End a request that a person has dealt with. `text` is the answer that the caller gets."""
        return self._send_to_first_wait(result, Client.resolve, text, **fields)

    def reassign(self, result: Result, agent: str, *, by: str, **fields: Any) -> Result:
        """Give a waiting request to another agent, and return the result that follows."""
        return self._send_to_first_wait(result, Client.reassign, agent, by=by, **fields)

    def cancel(self, result: Result, **fields: Any) -> Result:
        """Cancel the request, and return its final result, or the review of an undo that failed.

        A side effect that was made stays, unless its tool has an `undo`.
        """
        return self._with_client(
            lambda c: c.cancel(result.request_id, tenant=result.tenant, **fields),
            fields.get("timeout"),
        )

    def signal(
        self, name: str, key: str | int | None = None, data: Any = None, **fields: Any
    ) -> str:
        """Send a signal to the request that waits for this name and key, and return its id.

        If none waits yet, the signal is kept for the first that does. It also takes `tenant`,
        `timeout`, and a `signal_id` that makes the call safe to repeat.
        """
        return self._with_client(
            lambda c: c.signal(name, key, data, **fields), fields.get("timeout")
        )

    def session(self, session_id: str, **fields: Any) -> Conversation:
        """Return a session's latest messages, and whether it wants or has a person."""
        return self._with_client(lambda client: client.session(session_id, **fields))

    def take(self, session_id: str, *, by: str, **fields: Any) -> Conversation:
        """Take a session over, so that its messages reach the person `by` and no agent."""
        return self._with_client(
            lambda c: c.take(session_id, by=by, **fields), fields.get("timeout")
        )

    def say(self, session_id: str, text: str, **fields: Any) -> Conversation:
        """Write to the caller of a session that has been taken over."""
        return self._with_client(lambda c: c.say(session_id, text, **fields), fields.get("timeout"))

    def release(self, session_id: str, **fields: Any) -> Conversation:
        """Hand a session back. `to` names the agent that goes on, and `note` is for agents."""
        return self._with_client(lambda c: c.release(session_id, **fields), fields.get("timeout"))

    def wait(self, result: Result, *, timeout: float | None = None) -> Result:
        """Wait until a `pending` request has ended or waits for a person, and return its result."""
        key = (result.tenant, result.request_id)
        return self._with_client(
            lambda c: c._wait(key, lambda later: later.status != "pending", timeout), timeout
        )

    def retry(self, result: Result, *, timeout: float | None = None) -> Result:
        """Run an ended request again as a new one, which repeats none of its side effects."""
        return self._with_client(
            lambda c: c.retry(result.request_id, tenant=result.tenant, timeout=timeout), timeout
        )

    def bulk(self, command: str, **fields: Any) -> BulkReport:
        """`retry`, `cancel`, `deny` or `reassign` many requests, as `Client.bulk` does."""
        return self._with_client(lambda client: client.bulk(command, **fields))

    def erase(self, **fields: Any) -> ErasureReport:
        """Remove one person's data from the ledger for good, as `Client.erase` does."""
        return self._with_client(lambda client: client.erase(**fields))

    def waiting(self) -> list[Result]:
        """Return the latest result of each request that waits for a person."""
        return self._with_client(lambda client: client.waiting())

    def trace(self, result: Result) -> list[Event]:
        """Return the request's events, in the order in which they happened."""
        return self._with_client(lambda c: c.trace(result.request_id, tenant=result.tenant))

    def recorded_calls(self, result: Result) -> list[RecordedCall]:
        """Return what `policy.record` has kept of the request's calls to models and tools."""
        return self._with_client(
            lambda c: c.recorded_calls(result.request_id, tenant=result.tenant)
        )

    def read_file(self, result: Result, file: File) -> bytes:
        """Return the bytes of one of `result.files`, unless it has a `url`."""
        return self._with_client(lambda client: client.read_file(result, file))

    def _send_to_first_wait(
        self, result: Result, command: Callable[..., Awaitable[Result]], *args: Any, **fields: Any
    ) -> Result:
        if not result.waits:
            raise Refused(f"{result.request_id} is {result.status}, and waits for nothing")
        ids = (result.request_id, result.waits[0].wait_id)
        return self._with_client(
            lambda c: command(c, *ids, *args, tenant=result.tenant, **fields), fields.get("timeout")
        )
