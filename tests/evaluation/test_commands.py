import json
import re
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from shunter import Shunter
from shunter.cli import app
from shunter.errors import ShunterError
from shunter.evaluation.cases import KEYS
from shunter.evaluation.costs import METRICS
from tests.evaluation.desk import DESK
from tests.evaluation.test_tuning import traffic

MARKUP = "<script>alert(1)</script>\x1b[2J"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("desk.json").write_text(json.dumps(DESK))
    rows = [("where is my parcel", "track"), (MARKUP, "repair"), ("my bulb flickers", "repair")]
    write_cases(rows)


def write_cases(rows):
    lines = [json.dumps({"text": text, "label": label}) + "\n" for text, label in rows]
    Path("cases.jsonl").write_text("".join(lines))


def shunter(line):
    done = CliRunner().invoke(app, line.split())
    assert isinstance(done.exception, ShunterError | None), done.exception
    return done


def test_json_is_one_object_and_a_miss_has_its_scores():
    done = shunter("eval desk.json cases.jsonl --json")
    report = json.loads(done.stdout)
    assert (done.exit_code, report["precision"], report["oos_recall"]) == (0, 1, None)
    assert [miss["place"] for miss in report["misses"]] == ["cases.jsonl:2", "cases.jsonl:3"]
    assert set(report["misses"][0]["scores"]) == set(DESK["intents"])


def test_callers_text_is_only_text_on_the_page_and_on_the_terminal():
    done = shunter("eval desk.json cases.jsonl --html report.html")
    page = Path("report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;alert" in page
    assert not re.search(r"<script|src=|href=.[^#]|url\(", page)
    assert page.count("<svg") == 3
    assert "alert(1)" in done.stdout
    assert "\x1b" not in done.stdout


def test_a_regression_fails_and_does_not_replace_its_baseline():
    command = "eval desk.json cases.jsonl --json --save run.json"
    shunter(command)
    assert shunter(f"{command} --baseline run.json").exit_code == 0
    saved = Path("run.json").read_bytes()
    intents = DESK["intents"] | {"track": {"examples": ["hello"]}}
    Path("desk.json").write_text(json.dumps(DESK | {"intents": intents}))

    done = shunter(f"{command} --baseline run.json")

    assert "Regression: coverage went from" in str(done.exception)
    assert json.loads(done.stdout)["baseline"]["newly_missed"] == ["where is my parcel"]
    assert Path("run.json").read_bytes() == saved


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("eval desk.json cases.jsonl --require coverage=1", "must be at least 1"),
        ("eval desk.json cases.jsonl --require covrage=1", "did you mean coverage?"),
        ("eval desk.json cases.jsonl --baseline desk.json", "is not a run"),
        ("eval desk.json cases.jsonl --html no/report.html", "no folder"),
        ("tune desk.json cases.jsonl --out ./desk.json", "one of the inputs"),
        ("tune desk.json cases.jsonl --precision 0.9 --costs c.yaml", "not both"),
    ],
)
def test_what_cannot_be_done_is_said(line, message):
    assert message in str(shunter(line).exception)


def test_what_tune_prints_can_be_pasted_into_the_catalog():
    write_cases([(case.text, case.labels) for case in traffic(1)])
    change = yaml.safe_load(shunter("tune desk.json cases.jsonl").stdout)
    assert json.loads(Path("desk.json").read_text()) == DESK
    Path("tuned.json").write_text(json.dumps(DESK | {"policy": DESK["policy"] | change["policy"]}))
    before, after = (
        json.loads(shunter(f"eval {name}.json cases.jsonl --json").stdout)["ece"]
        for name in ("desk", "tuned")
    )
    assert after < before


def test_learn_reads_the_events_of_past_requests():
    live = Shunter(DESK, ledger="sqlite:///desk.db")
    live.agent(name="workshop", capabilities=["repair"])(lambda task: "mended")
    try:
        result = live.answer(live.run("bulb flickers"), "my lamp is broken")
        events = live.trace(result)
    finally:
        live.close()
    Path("events.jsonl").write_text("\n".join(["junk", *(e.model_dump_json() for e in events)]))
    change = {"intents": {"repair": {"examples": ["bulb flickers"]}}}

    done = shunter("learn desk.json cases.jsonl --ledger sqlite:///desk.db")
    assert yaml.safe_load(done.stdout) == change
    assert "# no longer missed: my bulb flickers" in done.stdout
    from_file = "learn desk.json --events events.jsonl --json"
    assert json.loads(shunter(from_file).stdout)["change"] == change
    assert json.loads(shunter(f"{from_file} --tenant other").stdout)["change"] == {}


def test_the_manual_names_every_metric_and_key():
    page = (Path(__file__).parents[2] / "docs/how-to/evaluate-routing.md").read_text(
        encoding="utf-8"
    )
    assert [name for name in (*METRICS, *KEYS) if f"`{name}`" not in page] == []
