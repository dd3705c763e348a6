"""This module builds the FastAPI app that a process serves on its port, and mounts every route."""

from importlib.metadata import version
from typing import TYPE_CHECKING

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from shunter.gateway.dependencies import operator_of_all
from shunter.gateway.middleware import GuardMiddleware, response_for
from shunter.gateway.problems import Problem
from shunter.gateway.service import GatewayService
from shunter.gateway.sign_out_middleware import WhileSignedIn
from shunter.server.health import Monitor
from shunter.server.health_routes import routes
from shunter.server.metrics_scrape import Scraper
from shunter.server.node import Node

if TYPE_CHECKING:
    from shunter.gateway.authentication import Authenticator


def create_app(
    node: Node,
    service: GatewayService,
    authenticator: "Authenticator | None",
    *,
    gateway: bool,
    only_local: bool,
) -> FastAPI:
    """Build the app. Without the `gateway` role, it serves only the probes and the metrics."""
    app = FastAPI(
        title="Shunter",
        summary="Send requests to agents, follow them, and decide what waits for a person.",
        version=version("shunter"),
        openapi_url=None,
        redirect_slashes=False,
        # FastAPI's own telemetry would trace every health probe, and record callers' values in
        # errors.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys([Problem, RequestValidationError, HTTPException], _refuse),
    )
    app.state.node, app.state.service, app.state.authenticator = node, service, authenticator
    if authenticator is not None:
        app.add_middleware(WhileSignedIn)
    app.add_middleware(GuardMiddleware, only_local=only_local)
    monitor = Monitor(node)
    node.tasks.start(monitor.run(), monitor.probe_ledger())
    app.include_router(routes(monitor, Scraper(node, monitor), guard=[Depends(operator_of_all)]))
    if gateway:
        _mount_gateway(app)
    return app


def _mount_gateway(app: FastAPI) -> None:
    """Mount the API, A2A and the console. They are imported here, so other roles start faster."""
    from shunter.gateway import a2a, api, console

    api.mount(app)
    a2a.mount(app)
    console.mount(app)


async def _refuse(request: Request, error: Exception) -> Response:
    """Answer any error as a `Problem`. FastAPI's own answers would repeat the caller's values."""
    match error:
        case Problem():
            problem = error
        case RequestValidationError():
            faults = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()]
            problem = Problem("invalid", "; ".join(faults))
        case HTTPException(status_code=204):
            return Response(status_code=204)
        case HTTPException(status_code=404):
            problem = Problem("not_found", "Nothing is at that path.")
        case HTTPException(status_code=405):
            problem = Problem("method_not_allowed", "The header Allow lists this path's methods.")
        case _:
            problem = Problem("malformed", "The call cannot be read.")
    response = response_for(problem)
    response.headers.update(getattr(error, "headers", None) or {})
    return response
