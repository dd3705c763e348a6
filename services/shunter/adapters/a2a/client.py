"""This module makes the calls to one remote A2A agent.

It never repeats a call that the agent may have acted on. As with a side-effect tool, `Unavailable`
and `BadArguments` mean that the agent did nothing. `NoResponse` means that the outcome is unknown.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from typing import Self

import httpx2
from a2a import types
from a2a.client import Client, ClientCallContext, ClientConfig, ClientFactory
from a2a.client.card_resolver import parse_agent_card
from a2a.utils import errors
from google.protobuf.json_format import ParseError  # type: ignore[import-untyped]

from shunter.adapters import http_client
from shunter.adapters.a2a import cards, messages
from shunter.adapters.a2a.task_status import NoResponse, RemoteStatus
from shunter.contracts.access import Access
from shunter.contracts.codec import dumps, parse
from shunter.contracts.file import File
from shunter.contracts.limits import WITH_FILES_BYTES
from shunter.contracts.remote import Remote
from shunter.errors import BadArguments, ShunterError, Unavailable
from shunter.usercode.task import Task

_CALL_SECONDS = 10
_CARD_SECONDS = 60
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


class RemoteAgentClient:
    def __init__(self, remote: Remote, http: httpx2.AsyncClient) -> None:
        self.remote, self._http = remote, http
        self._card: types.AgentCard | None = None
        self._card_read = 0.0

    @classmethod
    @asynccontextmanager
    async def opened(cls, remote: Remote) -> AsyncIterator[Self]:
        async with httpx2.AsyncClient(
            timeout=_CALL_SECONDS, **http_client.client_options(remote, body_bytes=WITH_FILES_BYTES)
        ) as http:
            yield cls(remote, http)

    async def read_card(self) -> types.AgentCard:
        address = cards.address_of(self.remote)
        try:
            with self._translating_errors():
                response = (await self._fetch(address)).raise_for_status()
        except (Unavailable, BadArguments, NoResponse) as error:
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
        self, task: Task, capabilities: list[str], context_id: str, seconds: float
    ) -> RemoteStatus:
        card = await self._known_card()
        skills = [s for c in capabilities if (s := cards.skill_for(card, self.remote, c))]
        modes = cards.input_modes(card, skills[0] if skills else None)
        message = messages.first_message(task, [skill.id for skill in skills], modes)
        message.message_id = message.context_id = context_id
        try:
            return await self.send(message, seconds)
        except BadArguments:  # an agent may refuse a context that it did not make
            message.ClearField("context_id")
            return await self.send(message, seconds)

    async def reply(
        self,
        text: str,
        files: list[File],
        capabilities: list[str],
        to: RemoteStatus,
        seconds: float,
    ) -> RemoteStatus:
        card = await self._known_card()
        modes = cards.input_modes(card, cards.skill_for(card, self.remote, capabilities[0]))
        message = messages.message_of(text, {}, modes, files)
        message.message_id, message.task_id = to.mark, to.task_id or ""
        message.context_id = to.context_id
        return await self.send(message, seconds)

    async def send(self, message: types.Message, seconds: float) -> RemoteStatus:
        """Send a message, and return the status of the remote task.

        The request asks for the task's id at once, but an agent may reply only when it is done.
        """
        client, request = await self._client(), types.SendMessageRequest(message=message)
        with self._translating_errors():
            context = ClientCallContext(timeout=seconds)
            [reply] = [reply async for reply in client.send_message(request, context=context)]
            if not reply.HasField("message") and not reply.task.id:
                raise NoResponse("its reply names no task")
            return self._masked_status(reply.message if reply.HasField("message") else reply.task)

    async def get(self, task_id: str) -> RemoteStatus:
        client, request = await self._client(), types.GetTaskRequest(id=task_id)
        with self._translating_errors():
            try:
                return self._masked_status(await client.get_task(request))
            except errors.TaskNotFoundError:
                return RemoteStatus("lost", task_id, "it knows no such task")

    async def find(self, context_id: str) -> RemoteStatus | None:
        """Look for the task that a message started, when the reply to that message was lost.

        None does not rule a task out. A2A 0.3 cannot list tasks, and the message may still arrive.
        """
        client, request = await self._client(), types.ListTasksRequest(context_id=context_id)
        listed = types.ListTasksResponse()
        with suppress(BadArguments), self._translating_errors(), suppress(NotImplementedError):
            listed = await client.list_tasks(request)
        ours = [task.id for task in listed.tasks if task.context_id == context_id]
        return await self.get(ours[0]) if len(ours) == 1 else None

    async def cancel(self, task_id: str) -> RemoteStatus:
        client, request = await self._client(), types.CancelTaskRequest(id=task_id)
        # An agent refuses to cancel a task that has ended, or that it cannot stop.
        with suppress(BadArguments), self._translating_errors():
            return self._masked_status(await client.cancel_task(request))
        return await self.get(task_id)

    async def _fetch(self, address: str) -> httpx2.Response:
        if httpx2.URL(address).netloc == httpx2.URL(self.remote.url).netloc:
            return await self._http.get(address)
        async with httpx2.AsyncClient(
            timeout=_CALL_SECONDS, **http_client.client_options(Access())
        ) as keyless:
            return await keyless.get(address)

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

    def _masked_status(self, reply: types.Task | types.Message) -> RemoteStatus:
        status = messages.status_of(reply)
        said = dumps({"text": status.text, "output": status.output}).decode()
        return replace(
            status, **parse(http_client.without_secrets(said, [self.remote.api_key_env]).encode())
        )

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except ShunterError as error:  # a secret is missing
            raise Unavailable(str(error)) from None
        except Exception as error:
            raise _classify_error(error, self.remote) from None


def _classify_error(error: Exception, remote: Remote) -> Exception:
    """Convert an SDK or HTTP error to the exception that says whether the agent may have acted."""
    cause = error if isinstance(error, httpx2.HTTPError) else error.__cause__
    if isinstance(cause, http_client.NOT_SENT):
        return Unavailable(http_client.describe_error(cause))
    response = cause.response if isinstance(cause, httpx2.HTTPStatusError) else None
    status = response.status_code if response is not None else 0
    if status in (401, 403):
        return Unavailable(f"it refused our credentials with HTTP {status}; see api_key_env")
    if status == 429 and response is not None:
        return Unavailable("HTTP 429", retry_after=http_client.retry_after(response))
    if isinstance(error, _REFUSALS):
        said = http_client.without_secrets(str(error.message), [remote.api_key_env])
        return BadArguments(f"it refused the call: {said}")
    if 300 <= status < 500 and status not in (303, 408):
        return BadArguments(f"HTTP {status}")
    if status:  # even a 503 may come from a proxy that had already passed the message on
        return NoResponse(f"HTTP {status}")
    if isinstance(cause, httpx2.HTTPError):
        return NoResponse(http_client.describe_error(cause))
    return error if isinstance(error, NoResponse) else NoResponse(type(error).__name__)
