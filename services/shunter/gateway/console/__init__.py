"""The web console, for whoever is on call. It reads the event index and acts by commands."""

from pathlib import Path

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles

from shunter.gateway.console import actions, pages, rendering
from shunter.gateway.console.desk import Desk


def mount(app: FastAPI) -> None:
    app.state.desk = desk = Desk(app.state.reception)
    app.state.node.chore(desk.letters.follow())
    app.state.node.chore(desk.keep_measuring())
    rendering.compile_templates()
    for router in (pages.router, actions.router, actions.door):
        app.include_router(router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
