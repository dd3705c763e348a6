"""The calls to one remote agent. None is ever repeated here on a guess.

As with a side-effect tool, `Unavailable` and `BadArguments` mean that the agent did nothing.
`Silent` means that nobody knows.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import TYPE_CHECKING, Self

import httpx2
from a2a import types
from a2a.client import Client, ClientCallContext, ClientConfig, ClientFactory
from a2a.client.card_resolver import parse_agent_card
from a2a.utils import errors
from google.protobuf.json_format import ParseError  # type: ignore[import-untyped]
from opentelemetry import propagate

from shunter import credentials
from shunter.adapters.a2a import cards, messages
from shunter.adapters.a2a.standing import Silent, Standing
from shunter.contracts.remote import Remote
from shunter.errors import BadArguments, ShunterError, Unavailable

if TYPE_CHECKING:
    from shunter.worker.task import Task

_CALL_SECONDS = 10
_CARD_SECONDS = 60
_REPLY_BYTES = 8 * 2**20
_UNSENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)
_REFUSALS = (
    errors.ContentTypeNotSupportedError,
    errors.ExtensionSupportRequiredError,
    errors.InvalidParamsError,
    errors.InvalidRequestError,
    errors.JSONParseError,
    errors.MethodNotFoundError,
    errors.TaskNotCancelableError,
    errors.TaskNotFoundError,
    errors.UnsupportedOperationError,
    errors.VersionNotSupportedError,
)


class Peer:
    def __init__(self, remote: Remote, http: httpx2.AsyncClient) -> None:
        self.remote, self._http = remote, http
        self._card: types.AgentCard | None = None
        self._card_read = 0.0

    @classmethod
    @asynccontextmanager
    async def opened(cls, remote: Remote) -> AsyncIterator[Self]:
        # A server that closes an idle connection just as a task is sent leaves it unknown whether
        # the task arrived. So ours are given up first.
        pool = httpx2.Limits(max_connections=None, keepalive_expiry=1)
        async with httpx2.AsyncClient(
            limits=pool,
            timeout=_CALL_SECONDS,
            headers={"Accept-Encoding": "identity"},
            event_hooks={"response": [_bound]},
        ) as http:
            yield cls(remote, http)

    async def read_card(self) -> types.AgentCard:
        address = cards.address_of(self.remote)
        at_home = httpx2.URL(address).netloc == httpx2.URL(self.remote.url).netloc
        try:
            with self._calling():
                headers = credentials.headers(self.remote) if at_home else {}
                response = (await self._http.get(address, headers=headers)).raise_for_status()
        except (Unavailable, BadArguments, Silent) as error:
            raise Unavailable(f"the card at {address} cannot be read: {error}") from None
        try:
            self._card = parse_agent_card(response.json())
        except (ValueError, ParseError, RecursionError):
            raise Unavailable(f"what {address} holds is not an agent card") from None
        self._card_read = asyncio.get_running_loop().time()
        return self._card

    async def problems(self, capabilities: list[str]) -> list[str]:
        stale = asyncio.get_running_loop().time() - self._card_read > _CARD_SECONDS
        card = await self.read_card() if stale or self._card is None else self._card
        return cards.problems(card, self.remote, capabilities)

    async def begin(
        self, task: "Task", capabilities: list[str], context_id: str, seconds: float
    ) -> Standing:
        card = await self._known_card()
        skills = [s for c in capabilities if (s := cards.skill_for(card, self.remote, c))]
        modes = cards.input_modes(card, skills[0] if skills else None)
        message = messages.opening(task, [skill.id for skill in skills], modes)
        message.message_id = message.context_id = context_id
        try:
            return await self.send(message, seconds)
        except BadArguments:  # an agent may refuse a context that it did not make
            message.ClearField("context_id")
            return await self.send(message, seconds)

    async def reply(
        self, text: str, capabilities: list[str], to: Standing, seconds: float
    ) -> Standing:
        card = await self._known_card()
        modes = cards.input_modes(card, cards.skill_for(card, self.remote, capabilities[0]))
        message = messages.saying(text, {}, modes)
        message.message_id, message.task_id = to.mark, to.task_id or ""
        message.context_id = to.context_id
        return await self.send(message, seconds)

    async def send(self, message: types.Message, seconds: float) -> Standing:
        """Asks for the task's id at once, but an agent may hold the call until it has finished."""
        client, request = await self._client(), types.SendMessageRequest(message=message)
        with self._calling():
            [reply] = [r async for r in client.send_message(request, context=self._with(seconds))]
            if not reply.HasField("message") and not reply.task.id:
                raise Silent("its reply names no task")
            return messages.standing_of(reply.message if reply.HasField("message") else reply.task)

    async def get(self, task_id: str) -> Standing:
        client, request = await self._client(), types.GetTaskRequest(id=task_id)
        with self._calling():
            try:
                return messages.standing_of(await client.get_task(request, context=self._with()))
            except errors.TaskNotFoundError:
                return Standing("lost", task_id, "it knows no such task")

    async def find(self, context_id: str) -> Standing | None:
        """None proves nothing: 0.3 cannot list, and the message may yet arrive."""
        client, request = await self._client(), types.ListTasksRequest(context_id=context_id)
        listed = types.ListTasksResponse()
        with suppress(BadArguments), self._calling(), suppress(NotImplementedError):
            listed = await client.list_tasks(request, context=self._with())
        ours = [task.id for task in listed.tasks if task.context_id == context_id]
        return await self.get(ours[0]) if len(ours) == 1 else None

    async def cancel(self, task_id: str) -> Standing:
        client, request = await self._client(), types.CancelTaskRequest(id=task_id)
        with suppress(BadArguments), self._calling():  # it has ended, or cannot be stopped
            return messages.standing_of(await client.cancel_task(request, context=self._with()))
        return await self.get(task_id)

    async def _known_card(self) -> types.AgentCard:
        return self._card or await self.read_card()

    async def _client(self) -> Client:
        interface = cards.interface_of(await self._known_card(), self.remote)
        if interface is None:
            raise Unavailable("its card offers no interface that Shunter speaks")
        config = ClientConfig(
            streaming=False,
            polling=True,
            httpx_client=self._http,
            supported_protocol_bindings=cards.BINDINGS,
        )
        return ClientFactory(config).create(types.AgentCard(supported_interfaces=[interface]))

    def _with(self, seconds: float = _CALL_SECONDS) -> ClientCallContext:
        headers = credentials.headers(self.remote)
        propagate.inject(headers)
        return ClientCallContext(timeout=seconds, service_parameters=headers)

    @contextmanager
    def _calling(self) -> Iterator[None]:
        try:
            yield
        except ShunterError as error:  # a secret is missing
            raise Unavailable(str(error)) from None
        except Exception as error:
            raise _meaning(error, credentials.headers(self.remote)) from None


def _meaning(error: Exception, sent: dict[str, str]) -> Exception:
    cause = error if isinstance(error, httpx2.HTTPError) else error.__cause__
    if isinstance(cause, _UNSENT):
        return Unavailable("it cannot be reached")
    status = cause.response.status_code if isinstance(cause, httpx2.HTTPStatusError) else 0
    if status in (401, 403):
        return Unavailable(f"it refused our credentials with HTTP {status}; see api_key_env")
    if status == 429 and isinstance(cause, httpx2.HTTPStatusError):
        wait = cause.response.headers.get("retry-after", "")
        return Unavailable("HTTP 429", retry_after=float(wait) if wait.isdecimal() else None)
    if isinstance(error, _REFUSALS):
        said = error.message
        for value in sent.values():  # a server may quote the key that it was given
            said = said.replace(value.removeprefix("Bearer "), "…")
        return BadArguments(f"it refused the call: {said}")
    if 300 <= status < 500 and status not in (303, 408):
        return BadArguments(f"HTTP {status}")
    # Even a 503 may come from a proxy that had already passed the message on.
    if isinstance(error, Silent):
        return error
    return Silent(f"HTTP {status}" if status else type(cause or error).__name__)


async def _bound(response: httpx2.Response) -> None:
    stream = response.stream
    assert isinstance(stream, httpx2.AsyncByteStream)
    response.stream = _Bounded(stream)


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > _REPLY_BYTES:
                raise Silent(f"its reply is over {_REPLY_BYTES:,} bytes")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
