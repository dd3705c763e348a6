"""The OpenAPI document. Its bodies are the contracts' own models, so the two cannot drift."""

from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from shunter.contracts.command import Command
from shunter.contracts.request import Request
from shunter.contracts.result import Result
from shunter.gateway.guard import PROBLEM_JSON
from shunter.gateway.problems import ProblemDetails
from shunter.gateway.views import Partial, Pending, Stage

Responses = dict[int | str, dict[str, Any]]

_REF = "#/components/schemas/{model}"
_MODELS = (Request, Command, Result, Pending, Stage, Partial, ProblemDetails)
_OWN_TENANT = "The credential's. Only an operator may name another."
_FROM_THE_CREDENTIAL = {
    ("Request", "tenant"): _OWN_TENANT,
    ("Request", "permissions"): "The credential's, or those of them that are named here.",
    ("Command", "tenant"): _OWN_TENANT,
    ("Command", "by"): "The credential's name. Leave it out.",
}


def _content(model: str, media_type: str = "application/json", **more: Any) -> dict[str, Any]:
    return {media_type: {"schema": {"$ref": _REF.format(model=model)}} | more}


PROBLEMS: Responses = {
    status: {"description": meaning, "content": _content("ProblemDetails", PROBLEM_JSON)}
    for status, meaning in {"4XX": "Refused. See `code`.", "503": "Try again."}.items()
}
_LINKS = {
    name: {"operationId": name, "parameters": {"request_id": "$response.body#/request_id"}}
    for name in ("get", "follow")
}
STANDING: Responses = {
    status: {"description": meaning, "content": _content(model), "links": _LINKS}
    for status, model, meaning in [
        (200, "Result", "It has ended, or waits for a person."),
        (202, "Pending", "It is under way."),
    ]
}
RESULTS: Responses = {
    200: {
        "description": "The latest result of each.",
        "content": {
            "application/json": {
                "schema": {"type": "array", "items": {"$ref": _REF.format(model="Result")}}
            }
        },
    }
}
STREAM: Responses = {
    200: {
        "description": "The events `stage`, `partial` and `result`, each with its schema's JSON."
    },
    204: {"description": "Nothing follows `Last-Event-ID`."},
}


def body(model: str, **example: Any) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": _content(model, example=example)}}


def document(app: FastAPI) -> dict[str, Any]:
    whole = app.openapi()  # which FastAPI keeps
    schemas = whole.setdefault("components", {}).setdefault("schemas", {})
    if "Request" not in schemas:
        _, found = models_json_schema([(m, "validation") for m in _MODELS], ref_template=_REF)
        schemas |= found["$defs"]
        for (model, field), description in _FROM_THE_CREDENTIAL.items():
            schemas[model]["additionalProperties"] = False
            schemas[model]["properties"][field].pop("default", None)
            schemas[model]["properties"][field]["description"] = description
    return whole
