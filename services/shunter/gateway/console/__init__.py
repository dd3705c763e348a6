"""This package is the web console, for whoever is on call or decides what waits.

It reads the event index, and acts on requests by sending commands. `pages.py` has the main pages,
and `actions.py` their forms. The inbox, a conversation and the queues have modules of their own.
"""

from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from shunter.gateway.console import (
    actions,
    bulk_retry,
    conversation,
    inbox,
    pages,
    queues,
    recorded_calls,
    rendering,
)
from shunter.gateway.console.state import ConsoleState


def mount(app: FastAPI) -> None:
    app.state.console = console = ConsoleState(app.state.service, app.state.node.code)
    app.state.node.tasks.start(console.dead_letters.follow())
    app.state.node.tasks.start(console.keep_measuring())
    rendering.compile_templates()
    for module in (pages, inbox, recorded_calls, conversation, queues, bulk_retry, actions):
        app.include_router(module.router, include_in_schema=False)
    app.include_router(actions.sign_in_router, include_in_schema=False)
    app.state.oidc_clients, authenticator = {}, app.state.authenticator
    if authenticator and any(provider.sign_in for provider in authenticator.providers):
        from shunter.gateway.console import provider_sign_in  # Others need not load Authlib.

        provider_sign_in.mount(app, authenticator)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
