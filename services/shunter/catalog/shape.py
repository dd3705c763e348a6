"""What pydantic finds wrong with a catalog's shape, in words for whoever wrote it."""

from typing import Any, get_args, get_origin

from pydantic import ValidationError

from shunter.catalog.check import Problem, did_you_mean
from shunter.catalog.files import Location
from shunter.contracts.catalog import Catalog, Intent


def problems(error: ValidationError) -> list[Problem]:
    found = []
    for item in error.errors():
        location = [part for part in item["loc"] if "[" not in str(part)]  # not a union's branch
        message = item["msg"].removeprefix("Value error, ")
        if item["type"] == "extra_forbidden":
            key = str(location[-1])
            message = "unknown key" + did_you_mean(key, _keys_at(location[:-1]))
            if location[0] == "agents" and key in Intent.model_fields:
                message = "unknown key; it belongs to an intent"
        elif item["type"] == "string_type":
            message = "expected text; put it in quotes"
        found.append(Problem(location, message))
    return found


def _keys_at(location: Location) -> list[str]:
    """Those of the section there. A part that is no key is the name of an entry in a table."""
    section: Any = Catalog
    in_table = False
    for part in location:
        field = None if in_table else section.model_fields.get(str(part))
        in_table = field is not None and get_origin(field.annotation) in (dict, list)
        if field is not None:
            kinds = (field.annotation, *get_args(field.annotation))
            section = next((k for k in kinds if k and hasattr(k, "model_fields")), section)
    return [field.alias or name for name, field in section.model_fields.items()]
