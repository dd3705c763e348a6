import json
from itertools import product
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from shunter import Shunter
from shunter.cli import app
from shunter.errors import ShunterError
from shunter.evaluation.traffic import read_traffic
from shunter.testing import Harness
from tests.evaluation.desk import CATALOG, DESK
from tests.router.judge.scripted import scripted_model

ENDINGS = ("", " now", " today", " sir", " friend")
KNOWN = [a + b for a, b in product(["where is the parcel", "the lamp is broken"], ENDINGS)]
VOUCHERS = [f"gift voucher balance{ending}" for ending in ENDINGS]
HOURS = [f"store opening hours{ending}" for ending in ENDINGS[:3]]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("desk.json").write_text(json.dumps(DESK))
    write([*KNOWN, *VOUCHERS, *HOURS, "thanks", "hello", "yes", "zebra"])


def write(texts):
    Path("traffic.txt").write_text("\n".join(texts))


def shunter(line, typed=None):
    done = CliRunner().invoke(app, line.split(), input=typed)
    assert isinstance(done.exception, ShunterError | None), done.exception
    return done


def output(line, typed=None):
    done = shunter(f"{line} --json", typed)
    assert done.exception is None, done.exception
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.txt", "\ufeff[help] me\r\n\r\n pay 4111111111111111 \r\n"),
        ("t.csv", 'id;Text\n1;"[help] me"\n2;\n3;pay 4111111111111111\n'),
        ("t.jsonl", '{"text": "[help] me"}\n{]\n{"text": 1}\n{"text": "pay 4111111111111111"}'),
        ("t.yaml", "- {text: '[help] me', label: gone}\n- text: pay 4111111111111111"),
    ],
)
def test_traffic_is_read_from_each_format_and_masked(name, content):
    Path(name).write_text(content, encoding="utf-8")
    assert read_traffic(Path(name), CATALOG) == ["[help] me", "pay ****************"]


@pytest.mark.slow
def test_traffic_is_read_from_events():
    live = Shunter(DESK)
    live.agent(name="workshop", capabilities=["repair"])(lambda task: "mended")
    with Harness(live) as desk:
        events = desk.trace(desk.run("my lamp is broken"))
    Path("events.jsonl").write_text("\n".join(e.model_dump_json(by_alias=True) for e in events))
    assert read_traffic(Path("events.jsonl"), CATALOG) == ["my lamp is broken"]


def test_more_strays_in_the_traffic_make_the_router_less_sure():
    shares, confidences = [], []
    for known, strays in ((18, 4), (4, 32)):
        write(KNOWN * known + VOUCHERS * strays + ["thanks"] * 50)
        tuned = output("tune desk.json --traffic traffic.txt")
        policy = DESK["policy"] | tuned["change"]["policy"]
        Path("tuned.json").write_text(json.dumps(DESK | {"policy": policy}))
        shares.append(tuned["out_of_scope"])
        confidences.append(output("route tuned.json parcel-insurance-claim-form")["confidence"])
    assert shares == pytest.approx([0.1, 0.8], abs=0.1)
    assert confidences[0] > confidences[1]


def test_traffic_that_seems_to_have_no_strays_does_not_make_the_router_surer():
    write(KNOWN * 12)
    tuned = output("tune desk.json --traffic traffic.txt")
    assert tuned["out_of_scope"] < 0.05
    weights = tuned["change"]["policy"]["calibration"]["weights"]
    assert weights == pytest.approx([0, 1, 0, 0], abs=0.02)


def test_labels_beside_the_traffic_correct_the_confidence():
    write(KNOWN * 10 + VOUCHERS * 4)
    Path("cases.jsonl").write_text("".join(f'{{"text": "{t}", "label": null}}\n' for t in KNOWN))
    bars = [
        output(f"tune desk.json {cases} --traffic traffic.txt --precision 0.95")["notes"][1]
        for cases in ("", "cases.jsonl")
    ]
    assert "would be routed, with a precision" in bars[0]
    assert bars[1] == "None of them would be routed."


def test_what_no_intent_takes_is_grouped_into_new_intents():
    intents = yaml.safe_load(shunter("learn desk.json --traffic traffic.txt").stdout)["intents"]
    assert {name: set(intent["examples"]) for name, intent in intents.items()} == {
        "balance_gift": set(VOUCHERS),
        "hours_opening": set(HOURS),
    }
    few = output("learn desk.json --traffic traffic.txt --least 4 --most 2")
    assert [(len(g["examples"]), g["requests"]) for g in few["groups"]] == [(2, 5)]


def saved():
    return [tuple(json.loads(row).values()) for row in Path("l.jsonl").read_text().splitlines()]


def test_label_asks_about_one_text_of_each_doubtful_kind_and_goes_on_later():
    shunter("label desk.json traffic.txt l.jsonl --count 2", "nonsense\nREPAIR\n0\n")
    (first, label), (second, none) = saved()
    assert (first in VOUCHERS, second in HOURS, label, none) == (True, True, "repair", None)

    Path("l.jsonl").write_text(Path("l.jsonl").read_text().rstrip())
    done = shunter("label desk.json traffic.txt l.jsonl", "\ntrack\nq\n1\n")
    assert len({text for text, _ in saved()}) == len(saved()) == 3
    assert "thanks" not in done.stderr
    assert output("eval desk.json l.jsonl")["cases"] == 3


def test_label_proposes_examples_and_counter_examples():
    write(["bulb flickers", "where is my parcel locker key"])
    Path("l.jsonl").touch()
    asked = shunter("label desk.json traffic.txt l.jsonl", "\n\n").stderr
    answers = ["repair\n", "0\n"][:: 1 if asked.index("bulb") < asked.index("locker") else -1]
    assert output("label desk.json traffic.txt l.jsonl", "".join(answers))["change"]["intents"] == {
        "repair": {"examples": ["bulb flickers"]},
        "track": {"counter_examples": ["where is my parcel locker key"]},
    }


def test_the_judge_writes_examples_and_only_those_that_teach_are_proposed():
    def reply(body):
        intent = json.loads(body["messages"][1]["content"])["intent"]
        written = ["bulb flikers", "My lamp is broken", "where is my parcel now", "a\nb" * 200, 7]
        return {"repair": {"messages": written}, "track": "Sure!", "refund": 400}[intent]

    with scripted_model(reply) as server:
        policy = DESK["policy"] | {"judge": {"url": server.url, "model": "m"}}
        Path("judged.json").write_text(json.dumps(DESK | {"policy": policy}))
        proposed = output("learn judged.json --generate 5")
    assert proposed["change"] == {"intents": {"repair": {"examples": ["bulb flikers"]}}}
    assert (sum(proposed["left_out"].values()), set(proposed["failures"])) == (
        3,
        {"track", "refund"},
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tune desk.json", "Give CASES"),
        ("tune desk.json --traffic traffic.txt", "needs 100 texts"),
        ("tune desk.json --traffic traffic.txt --certainty 0.9", "random sample"),
        ("tune desk.json --traffic desk.json", "no text of a request"),
        ("learn desk.json --traffic traffic.txt --generate 3", "each work alone"),
        ("learn desk.json --traffic traffic.txt --out traffic.txt", "one of the inputs"),
        ("learn desk.json --generate 3", "Set policy.judge"),
        ("label desk.json - l.jsonl", "must be a file"),
        ("label desk.json traffic.txt l.csv", "must end in .jsonl"),
        ("label desk.json traffic.txt l.jsonl --out l.jsonl", "one of the inputs"),
    ],
)
def test_what_cannot_be_done_is_said(line, message):
    assert message in str(shunter(line).exception)
