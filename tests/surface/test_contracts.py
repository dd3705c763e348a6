import ast
import json
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import shunter
from shunter.contracts import export
from shunter.contracts.codec import Unreadable, decode, encode
from shunter.contracts.packet import Packet
from shunter.contracts.request import Request, read_request
from shunter.contracts.samples import samples

ROOT = Path(__file__).parents[2]
KINDS = {export.stem(type(sample)): type(sample) for sample in samples()}


def frozen(stem):
    return (ROOT / "contracts/samples" / f"{stem}.json").read_bytes()


def test_the_exported_files_match_the_code():
    for name, text in export.documents().items():
        assert (ROOT / name).read_text(encoding="utf-8") == text, f"{name}: run `make contracts`"


def within(old, new):
    """Whether all that the old record said is still there. Later versions may add to it."""
    if isinstance(old, dict):
        return all(key in new and within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(within, old, new))
    return old == new


@pytest.mark.parametrize("stem", KINDS)
def test_each_frozen_sample_opens_whole_and_fits_its_schema(stem):
    sample = json.loads(frozen(stem))
    assert within(sample, json.loads(encode(decode(KINDS[stem], frozen(stem)))))
    jsonschema.validate(
        sample, json.loads((ROOT / "contracts/schemas" / f"{stem}.json").read_bytes())
    )


@pytest.mark.parametrize("stem", KINDS)
def test_a_later_minor_version_is_read_and_a_later_major_one_is_refused_by_name(stem):
    sample = json.loads(frozen(stem))
    decode(KINDS[stem], json.dumps(sample | {"schema": sample["schema"] + ".3", "new": 1}).encode())
    major = sample["schema"].replace("/1", "/10")
    with pytest.raises(Unreadable, match=major):
        decode(KINDS[stem], json.dumps(sample | {"schema": major}).encode())


def test_a_packet_carries_fields_that_this_version_does_not_know():
    sample = json.loads(frozen("packet.v1"))
    sample["new"] = sample["trail"][0]["new"] = sample["request"]["new"] = [1]
    carried = json.loads(encode(decode(Packet, json.dumps(sample).encode())))
    assert (carried["new"], carried["trail"][0]["new"]) == ([1], [1])


def test_every_reference_in_the_asyncapi_document_leads_somewhere():
    text = (ROOT / "contracts/asyncapi.yaml").read_text(encoding="utf-8")
    references = re.findall(r"\$ref: '?([^'\n]+)", text)
    assert references
    for reference in references:
        if reference.startswith("#/"):
            target = yaml.safe_load(text)
            for part in reference[2:].split("/"):
                target = target[part]
        else:
            assert (ROOT / "contracts" / reference).is_file()


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda values: st.lists(values, max_size=3) | st.dictionaries(st.text(), values, max_size=3),
    max_leaves=10,
)


@given(st.dictionaries(st.text(), VALUES | st.integers(2**64, 2**200), max_size=4))
def test_any_context_comes_back_exactly(context):
    again = decode(Request, encode(Request(text="x", context=context)))
    assert repr(again.context) == repr(context)


@given(
    st.binary()
    | st.dictionaries(st.sampled_from([*Request.model_fields, "schema"]), VALUES).map(
        lambda d: json.dumps({"text": "x"} | d).encode()
    )
)
def test_any_bytes_are_a_request_or_unreadable(value):
    try:
        request = read_request(value)
    except Unreadable as error:
        detail = error.detail
    else:
        detail = read_request(encode(request)).fingerprint()
        assert detail == request.fingerprint()
    assert detail


def imports_of(path):
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    plain = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    return plain | {node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)}


def test_imports_point_down():
    package = Path(shunter.__file__).parent
    services = {"router", "worker", "validator", "fallback", "keeper"}
    for path in package.glob("*/*.py"):
        ours = {name.split(".")[1] for name in imports_of(path) if name.startswith("shunter.")}
        if path.parent.name == "contracts":
            assert ours <= {"contracts"}, path
        if path.parent.name in services | {"policy", "bus", "ledger"}:
            assert ours & services <= {path.parent.name}, path


def test_decisions_load_no_kafka_sql_or_http():
    code = """
import sys
import shunter.router.admission, shunter.worker.steps, shunter.validator.judging
import shunter.fallback.recovery, shunter.keeper.commands, shunter.keeper.overdue
print([name for name in ("aiokafka", "sqlalchemy", "http.client") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
