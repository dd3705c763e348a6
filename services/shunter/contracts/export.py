"""This module generates the schemas, the AsyncAPI document, the topic list and the ACLs.

`python -m shunter.contracts.export ROOT` writes them to `contracts/` and `topics/` under ROOT.
"""

import sys
from pathlib import Path
from typing import Any

import orjson
import yaml
from pydantic import BaseModel

from shunter.contracts import kafka_acls, topics
from shunter.contracts.base import Record, schema_of
from shunter.contracts.codec import encode, parse
from shunter.contracts.request import Request
from shunter.contracts.result import Result
from shunter.contracts.samples import samples, stem
from shunter.contracts.turn import Reply, Turn

_PREFIX = "shunter."
_NOTICE = "# Exported from the code by `make contracts`.\n"
_TOPICS = (*topics.FIXED, topics.TASKS)


def documents() -> dict[str, str]:
    """Return the text of each file that must match the code, by its path.

    The samples are not among them, because a sample never changes once it is written.
    """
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
    """Write every document under `root`, and each sample that does not exist yet."""
    new = {f"contracts/samples/{name}.json": sample for name, sample in samples().items()}
    missing = {n: _json(parse(encode(s))) for n, s in new.items() if not (root / n).exists()}
    for name, text in (missing | documents()).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")


def _without_discriminators(schema: Any) -> Any:
    """Remove `discriminator`. Pydantic writes OpenAPI's form of it, which AsyncAPI misreads."""
    if isinstance(schema, dict):
        return {k: _without_discriminators(v) for k, v in schema.items() if k != "discriminator"}
    if isinstance(schema, list):
        return [_without_discriminators(item) for item in schema]
    return schema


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
    """Return the text of `acls.yaml`, with one ACL on each line."""
    needed = {role: kafka_acls.needed_by(role, _PREFIX) for role in kafka_acls.ROLES}
    roles = {role: [acl._asdict() for acl in acls] for role, acls in needed.items()}
    notice = _NOTICE + "# Repeat a line with {source...} for each source.\n"
    notice += "# See docs/how-to/secure-a-deployment.md.\n"
    return notice + yaml.safe_dump(roles, sort_keys=False, width=100, default_flow_style=None)


def _asyncapi() -> dict[str, Any]:
    channels, operations, messages = dict[str, Any](), {}, dict[str, Any]()
    for topic in _TOPICS:
        name = topic.name.partition(".")[0]
        own = {stem(kind): _message(kind) for kind in topic.records}
        messages |= own
        channels[name] = {
            "address": _PREFIX + topic.name,
            "description": topic.purpose + ("" if topic.public else " Internal."),
            "messages": {title: {"$ref": f"#/components/messages/{title}"} for title in own},
        }
        if topic is topics.TASKS:
            channels[name]["parameters"] = {"agent": {"description": "The agent's name."}}
        if topic.public:
            action = "receive" if "upstream" in topic.writers else "send"
            channel = {"$ref": f"#/channels/{name}"}
            operations[f"{action}-{name}"] = {"action": action, "channel": channel}
    info = {"title": "Shunter", "version": "1", "description": "Operations are Shunter's side."}
    return {
        "asyncapi": "3.0.0",
        "info": info,
        "defaultContentType": "application/json",
        "channels": channels,
        "operations": operations,
        "components": {"messages": messages},
    }


def _message(kind: type[Record]) -> dict[str, Any]:
    headers = {"traceparent": "W3C trace context."}
    if kind in (Request, Result):
        headers["correlation_id"] = "A request's, which its results repeat."
    properties = {name: {"type": "string", "description": about} for name, about in headers.items()}
    payload = {"$ref": f"schemas/{stem(kind)}.json"}
    return {"headers": {"type": "object", "properties": properties}, "payload": payload}


def _json(value: Any) -> str:
    return orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE).decode()


def _yaml(value: Any) -> str:
    return _NOTICE + yaml.safe_dump(value, sort_keys=False, width=100)


if __name__ == "__main__":
    export(Path(sys.argv[1]))
