"""`python -m shunter.contracts.export ROOT` writes `contracts/` and `topics/` from the code."""

import sys
from pathlib import Path
from typing import Any

import orjson
import yaml
from pydantic import BaseModel

from shunter.contracts import acls, topics
from shunter.contracts.base import schema_of
from shunter.contracts.codec import encode, parse
from shunter.contracts.request import Request
from shunter.contracts.result import Result
from shunter.contracts.samples import samples, stem
from shunter.contracts.turn import Reply, Turn

_PREFIX = "shunter."
_NOTICE = "# Exported from the code by `make contracts`.\n"
_TOPICS = (*topics.FIXED, topics.TASKS)


def documents() -> dict[str, str]:
    """What must match the code, by path. Samples are not among them, since they never change."""
    found = {
        "contracts/asyncapi.yaml": _yaml(_asyncapi()),
        "topics/topics.yaml": _yaml(_manifest()),
        "topics/acls.yaml": _acls(),
    }
    kinds: dict[str, type[BaseModel]] = {stem(type(s)): type(s) for s in samples().values()}
    kinds |= {stem(Turn): Turn, "move.v1": Reply}
    for name, kind in kinds.items():
        schema = {"$schema": "http://json-schema.org/draft-07/schema#"}
        schema |= kind.model_json_schema(ref_template="#/definitions/{model}")
        if "$defs" in schema:  # AsyncAPI builds on draft 7, which has the older name
            schema["definitions"] = schema.pop("$defs")
        found[f"contracts/schemas/{name}.json"] = _json(_without_discriminators(schema))
    return found


def export(root: Path) -> None:
    new = {
        f"contracts/samples/{name}.json": _json(parse(encode(sample)))
        for name, sample in samples().items()
    }
    for name, text in (
        {n: t for n, t in new.items() if not (root / n).exists()} | documents()
    ).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")


def _without_discriminators(schema: Any) -> Any:
    """pydantic writes OpenAPI's form of that keyword, which AsyncAPI reads another way."""
    if isinstance(schema, dict):
        return {k: _without_discriminators(v) for k, v in schema.items() if k != "discriminator"}
    return (
        [_without_discriminators(item) for item in schema] if isinstance(schema, list) else schema
    )


def _manifest() -> dict[str, Any]:
    return {
        "topics": [
            {
                "name": _PREFIX + topic.name,
                "purpose": topic.purpose,
                "public": topic.public,
                "records": [schema_of(kind) for kind in topic.records],
                "key": topic.key,
                "partitions": topic.partitions,
                "config": topic.config,
                "writers": list(topic.writers),
                "readers": list(topic.readers),
            }
            for topic in _TOPICS
        ]
    }


def _acls() -> str:
    """One line an ACL."""
    roles = {role: [acl._asdict() for acl in acls.needed_by(role, _PREFIX)] for role in acls.ROLES}
    notice = _NOTICE + "# Repeat a line with {source...} for each source. See docs/security.md.\n"
    return notice + yaml.safe_dump(roles, sort_keys=False, width=100, default_flow_style=None)


def _asyncapi() -> dict[str, Any]:
    channels, operations = {}, {}
    for topic in _TOPICS:
        name = topic.name.partition(".")[0]
        channels[name] = {
            "address": _PREFIX + topic.name,
            "description": topic.purpose + ("" if topic.public else " Internal."),
            "messages": {
                stem(k): {"$ref": f"#/components/messages/{stem(k)}"} for k in topic.records
            },
        } | (
            {"parameters": {"agent": {"description": "The agent's name."}}}
            if topic is topics.TASKS
            else {}
        )
        if topic.public:
            action = "receive" if "upstream" in topic.writers else "send"
            operations[f"{action}-{name}"] = {
                "action": action,
                "channel": {"$ref": f"#/channels/{name}"},
            }
    traceparent = {"type": "string", "description": "W3C trace context."}
    correlation = {"type": "string", "description": "A request's, which its results repeat."}
    messages = {
        stem(kind): {
            "headers": {
                "type": "object",
                "properties": {"traceparent": dict(traceparent)}
                | ({"correlation_id": dict(correlation)} if kind in (Request, Result) else {}),
            },
            "payload": {"$ref": f"schemas/{stem(kind)}.json"},
        }
        for topic in _TOPICS
        for kind in topic.records
    }
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "Shunter",
            "version": "1",
            "description": "Operations are Shunter's side.",
        },
        "defaultContentType": "application/json",
        "channels": channels,
        "operations": operations,
        "components": {"messages": messages},
    }


def _json(value: Any) -> str:
    return orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE).decode()


def _yaml(value: Any) -> str:
    return _NOTICE + yaml.safe_dump(value, sort_keys=False, width=100)


if __name__ == "__main__":
    export(Path(sys.argv[1]))
