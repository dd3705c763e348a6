"""This module holds a conversation's page, and the form by which a person takes it over."""

import uuid
from collections.abc import Sequence
from typing import NamedTuple

from fastapi import APIRouter, Request, Response

from shunter.contracts.catalog import Catalog
from shunter.contracts.file import File
from shunter.contracts.request import DEFAULT_TENANT
from shunter.contracts.takeover import Conversation
from shunter.core.ledger_entry import Entry, Key
from shunter.core.rules.attachments import describe
from shunter.core.rules.masking import Mask
from shunter.gateway import authorization, downloads, session_api, views
from shunter.gateway.console.rendering import Console, Form, ForOperators, redirect, render
from shunter.gateway.problems import Problem
from shunter.sdk.conversations import conversation

router = APIRouter(route_class=ForOperators)


class FileLink(NamedTuple):
    description: str
    path: str | None
    """Where the gateway serves the file. One that a sender gave by URL is never linked to."""

    @classmethod
    def of(cls, key: Key, file: File) -> "FileLink":
        return cls(describe(file), downloads.path_of(key, file) if file.stored else None)


@router.get("/conversation")
async def one_conversation(request: Request, console: Console, given: Form) -> Response:
    session_id = given.get("id", "")
    caller, view = request.state.caller.within(given.get("tenant", DEFAULT_TENANT)), console.view
    turns = await session_api.turns_of(console.service, caller, session_api.checked(session_id))
    if not turns:
        detail = f"The tenant {caller.tenant} has no session with that id, or no longer has it."
        raise Problem("not_found", detail)
    talk = conversation((caller.tenant, session_id), turns, view.catalog, view.clock())
    return render(
        request,
        "conversation",
        talk=talk,
        turns=[views.current_status(entry, caller) for entry in turns],
        files=_files(talk, turns, view.catalog),
        command_id=uuid.uuid4().hex,
    )


@router.post("/actions/session")
async def session_command(request: Request, console: Console, given: Form) -> Response:
    caller = request.state.caller
    # A browser sends each line break of a text area as CR LF.
    fields: dict[str, object] = {name: value.replace("\r\n", "\n") for name, value in given.items()}
    if "force" in fields:
        fields["force"] = fields["force"] == "true"
    command = authorization.session_command_from(caller, fields, None)
    await console.service.session_command(caller, command)
    return redirect("/conversation", id=command.session_id, tenant=command.tenant)


def _files(talk: Conversation, turns: Sequence[Entry], catalog: Catalog) -> list[FileLink]:
    """Return the files of both sides. A later turn carries an earlier one's, so each is once."""
    found: dict[tuple[str | None, str], FileLink] = {}

    def add(request_id: str, file: File) -> None:
        link = FileLink.of((talk.tenant, request_id), file)
        found.setdefault((file.stored or file.url, file.name), link)

    for entry in (entry for entry in turns if not entry.packet.withheld):
        mask = Mask(entry.packet, catalog)
        for file in reversed(downloads.served_files(entry)):
            add(entry.packet.request_id, file.but(name=mask.text(file.name)))
    for said in talk.messages:  # A long takeover has messages that are older than the turns.
        for file in said.attachments:
            add(said.request_id or "", file)
    return list(found.values())
