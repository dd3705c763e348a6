"""This module builds the OpenAPI document from the contracts' models, so the two cannot drift."""

from typing import Any

from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from shunter.contracts import limits
from shunter.contracts.command import Command
from shunter.contracts.file import ANY_BYTES
from shunter.contracts.request import Request
from shunter.contracts.result import Result
from shunter.contracts.signal import Signal
from shunter.contracts.takeover import Conversation
from shunter.gateway.middleware import PROBLEM_JSON
from shunter.gateway.problems import ProblemDetails
from shunter.gateway.uploads import FORM, JSON_FIELDS
from shunter.gateway.views import Partial, Pending, Receipt, Stage
from shunter.operations.bulk import Bulk
from shunter.operations.erasure.models import Erasure

Responses = dict[int | str, dict[str, Any]]

_REF = "#/components/schemas/{model}"
# No route may give FastAPI one as its response model: it cannot copy a field whose default is [].
_MODELS = (
    *(Request, Command, Signal, Result, Pending, Receipt),
    *(Stage, Partial, ProblemDetails, Bulk, Conversation, Erasure),
)
_WITH_FILES = ("Request", "Command")
_OWN_TENANT = "The credential's. Only an operator may name another."
_FROM_THE_CREDENTIAL = {
    ("Request", "tenant"): _OWN_TENANT,
    ("Request", "permissions"): "The credential's, or those of them that are named here.",
    ("Command", "tenant"): _OWN_TENANT,
    ("Signal", "tenant"): _OWN_TENANT,
    ("Erasure", "tenant"): _OWN_TENANT,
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
RESULT_OR_PENDING: Responses = {
    status: {"description": meaning, "content": _content(model), "links": _LINKS}
    for status, model, meaning in [
        (200, "Result", "It has ended, waits for a person, or has the status `pending`."),
        (202, "Pending", "It is under way."),
    ]
}
_LIST = {"schema": {"type": "array", "items": {"$ref": _REF.format(model="Result")}}}
RESULTS: Responses = {
    200: {"description": "The latest result of each.", "content": {"application/json": _LIST}}
}
RECEIPT: Responses = {
    200: {"description": "A request has the signal, or it is kept.", "content": _content("Receipt")}
}
CONVERSATION: Responses = {
    200: {"description": "The session as it now stands.", "content": _content("Conversation")}
}
FILE: Responses = {200: {"description": "The file's bytes.", "content": {"*/*": {}}}}
STREAM: Responses = {
    200: {
        "description": "The events `stage`, `partial` and `result`, each with its schema's JSON."
    },
    204: {"description": "Nothing follows `Last-Event-ID`."},
}


def body(model: str, **example: Any) -> dict[str, Any]:
    content = _content(model, example=example)
    if model in _WITH_FILES:
        content |= _content(f"{model}Form", FORM)
    return {"requestBody": {"required": True, "content": content}}


def _as_form(schema: dict[str, Any]) -> dict[str, Any]:
    """Return the schema of a form with a record's fields. Its files may stand in for the text."""
    fields = dict(schema["properties"])
    for name in fields.keys() & JSON_FIELDS:
        fields[name] = {
            "type": "string",
            "description": fields[name].get("description", ""),
            "contentMediaType": "application/json",
            "contentSchema": fields[name],
        }
    fields["file"] = {
        "type": "array",
        "description": "Each file becomes an attachment, with its part's name and media type.",
        "items": {"type": "string", "format": "binary", "contentMediaType": ANY_BYTES},
        "maxItems": limits.FILES,
    }
    required = [name for name in schema["required"] if name != "text"]
    return {"type": "object", "properties": fields, "required": required}


def document(app: FastAPI) -> dict[str, Any]:
    whole = app.openapi()  # FastAPI caches this, so the schemas are added only once.
    schemas = whole.setdefault("components", {}).setdefault("schemas", {})
    if "Request" not in schemas:
        _, found = models_json_schema([(m, "validation") for m in _MODELS], ref_template=_REF)
        schemas |= found["$defs"]
        for (model, field), description in _FROM_THE_CREDENTIAL.items():
            schemas[model]["additionalProperties"] = False
            schemas[model]["properties"][field].pop("default", None)
            schemas[model]["properties"][field]["description"] = description
        schemas |= {f"{model}Form": _as_form(schemas[model]) for model in _WITH_FILES}
    return whole
