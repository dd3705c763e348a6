"""What a process serves on its port. Every route is mounted here."""

from importlib.metadata import version
from typing import TYPE_CHECKING

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from shunter.gateway.dependencies import operator
from shunter.gateway.guard import Guard, response_for
from shunter.gateway.problems import Problem
from shunter.gateway.reception import Reception
from shunter.monitoring.monitor import Monitor
from shunter.monitoring.routes import routes
from shunter.node import Node

if TYPE_CHECKING:
    from shunter.gateway.authentication import Authenticator


def create_app(
    node: Node,
    reception: Reception,
    authenticator: "Authenticator | None",
    *,
    gateway: bool,
    only_local: bool,
) -> FastAPI:
    """Without the `gateway` role, a process serves only what tells how it is doing."""
    app = FastAPI(
        title="Shunter",
        summary="Send requests to agents, follow them, and decide what waits for a person.",
        version=version("shunter"),
        openapi_url=None,
        redirect_slashes=False,
        # FastAPI's own would make a trace of every probe, and record callers' values in errors.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={
            Problem: _refuse,
            RequestValidationError: _refuse,
            HTTPException: _refuse,
        },
    )
    app.state.node, app.state.reception, app.state.authenticator = node, reception, authenticator
    app.add_middleware(Guard, only_local=only_local)
    monitor = Monitor(node)
    node.chore(monitor.run())
    app.include_router(routes(monitor, guard=[Depends(operator)]))
    if gateway:
        _mount_gateway(app)
    return app


def _mount_gateway(app: FastAPI) -> None:
    """Imported here, so that the other roles start without them."""
    from shunter.gateway import a2a, api, console

    api.mount(app)
    a2a.mount(app)
    console.mount(app)


async def _refuse(request: Request, error: Exception) -> Response:
    """The framework's own errors would have another shape, and repeat the caller's values."""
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
