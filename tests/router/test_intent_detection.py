import pytest

from shunter.classifier.model import Classifier, Guess
from shunter.contracts.catalog import Catalog
from shunter.contracts.packet import Turn
from shunter.contracts.policy import Calibration
from shunter.contracts.request import Request
from shunter.router.classifier_setup import fit, stamp
from shunter.router.intent_detection import IntentDetector


def guess_of(scores, confidence, **more):
    return Guess(scores, confidence, scores[0][1] - scores[1][1], **more)


def read(scores, confidence, last=None):
    catalog = Catalog.model_validate(
        {"intents": {"track": {}, "faq": {}, "refund": {"risk": "high"}}}
    )
    reader = IntentDetector(catalog, lambda text: guess_of(tuple(scores.items()), confidence))
    return reader.read(Request(text="text"), [Turn(text="", intent=last)] if last else [])


@pytest.mark.parametrize(
    ("scores", "confidence", "intent"),
    [
        ({"track": 0.6, "faq": 0.5}, 0.75, "track"),
        ({"track": 0.6, "faq": 0.5}, 0.74, None),
        ({"track": 0.6, "faq": 0.59}, 0.99, None),
        ({"refund": 0.8, "faq": 0.1}, 0.95, "refund"),
        ({"refund": 0.8, "faq": 0.1}, 0.94, None),
        ({"refund": 0.6, "faq": 0.55}, 0.99, None),
    ],
)
def test_it_abstains_by_confidence_and_margin_and_sooner_for_high_risk(scores, confidence, intent):
    assert read(scores, confidence).intent == intent


@pytest.mark.parametrize(
    ("scores", "confidence", "last", "intent"),
    [
        ({"faq": 0.35, "track": 0.3}, 0.4, "track", "track"),
        ({"faq": 0.35, "track": 0.3}, 0.8, "track", "faq"),
        ({"faq": 0.7, "track": 0.3}, 0.4, "track", None),
        ({"faq": 0.02, "track": 0.01}, 0.1, "track", None),
        ({"faq": 0.35, "refund": 0.3}, 0.4, "refund", None),
    ],
)
def test_only_a_close_unsure_text_stays_with_the_subject_and_never_a_risky_one(
    scores, confidence, last, intent
):
    assert read(scores, confidence, last).intent == intent


def reader_for(**policy):
    intents = {
        "track": {
            "examples": ["check my order", "order status"],
            "inputs": ["order"],
            "keywords": ["物流"],
        },
        "cancel": {
            "examples": ["cancel my order", "stop my order"],
            "counter_examples": ["cancel my newsletter"],
        },
    }
    fields = {"order": {"pattern": r"O\d{4}"}}
    catalog = Catalog.model_validate(
        {"intents": intents, "fields": fields, "policy": {"encoder": "none"} | policy}
    )
    return fit(catalog, or_ngrams=False)[0]


def score(reader, text):
    return reader.read(Request(text=text)).scores["track"]


def test_keywords_inputs_and_counter_examples_count_as_the_catalog_says():
    plain, weighted = reader_for(), reader_for(signals={"inputs": 0.5, "keywords": 0})
    assert (
        score(weighted, "my order O1001")
        > score(plain, "my order O1001")
        == score(weighted, "my order")
    )
    assert score(weighted, "查物流") < score(plain, "查物流")
    assert plain.read(Request(text="cancel my newsletter")).intent is None


def test_a_calibration_applies_only_to_the_intents_and_encoder_that_it_was_fitted_to(caplog):
    never_sure = {"weights": [-9, 0, 0, 0], "confidence": 0.5, "high_risk_confidence": 0.9}
    own = never_sure | {"encoder": "none", "intents": reader_for().catalog.intents_version}
    request = Request(text="order status")
    assert reader_for(calibration=own).read(request).intent is None
    assert caplog.text == ""
    for stale in ({"encoder": "other"}, {"intents": "other"}):
        assert reader_for(calibration=own | stale).read(request).intent == "track"
    assert "shunter tune" in caplog.text


def test_a_calibration_of_the_last_release_keeps_the_confidence_that_it_was_fitted_to(caplog):
    things = ("lamp", "desk", "rug", "sofa", "bed", "vase", "oven", "fan", "sink", "door", "tap")
    forms = (
        "my {} is broken",
        "fix the {}",
        "new {} please",
        "{} repair",
        "a faulty {}",
        "{} help",
    )
    examples = {thing: [form.format(thing) for form in forms] for thing in things}
    intents = {name: {"examples": texts} for name, texts in examples.items()}
    catalog = Catalog.model_validate({"intents": intents, "policy": {"encoder": "none"}})
    text = "the lamp flickers at night"

    def confidence(encoder):
        same = {"weights": (0, 1, 0, 0), "confidence": 0.5, "high_risk_confidence": 0.9}
        made = Calibration(encoder=encoder, intents=catalog.intents_version, **same)
        detector, _ = fit(catalog.but(policy=catalog.policy.but(calibration=made)), or_ngrams=False)
        return detector.read(Request(text=text)).confidence

    released = Classifier(examples, None, caution=0).classify(text).confidence
    today = Classifier(examples, None).classify(text).confidence
    assert (confidence("none"), confidence(stamp(catalog, "none"))) == (released, today)
    assert today < released, "a catalog of this size expects more strays"
    assert caplog.text == ""


def test_the_encoder_is_not_shown_sensitive_fields():
    fields = {"card": {"pattern": r"\d{16}", "sensitive": True}, "token": {"sensitive": True}}
    catalog, shown = Catalog.model_validate({"intents": {"a": {}, "b": {}}, "fields": fields}), []
    reader = IntentDetector(
        catalog, lambda text: shown.append(text) or guess_of((("a", 1), ("b", 0)), 1)
    )
    reader.read(Request(text="pay 4111111111111111 s3cret", context={"token": "s3cret"}))
    assert shown == ["pay **************** ******"]


@pytest.mark.parametrize(
    ("before", "first", "second"), [([], "refund", "track"), (["refund"], "track", "refund")]
)
def test_of_two_intents_the_surest_leads_unless_the_catalog_says_otherwise(before, first, second):
    catalog = Catalog.model_validate({"intents": {"track": {"before": before}, "refund": {}}})
    both = {"mentions": (("track", 0.8), ("refund", 0.99)), "wordings": ("find it", "refund it")}
    guess = guess_of((("refund", 0.9), ("track", 0.1)), 0.99, **both)
    goal = IntentDetector(catalog, lambda text: guess).read(Request(text="both"))
    assert (goal.intent, next(iter(goal.scores)), goal.secondary) == (first, first, [second])
    assert goal.mentions == {"track": "find it", "refund": "refund it"}


@pytest.mark.parametrize("given", [{"intent": "a"}, {"plan": [{"intent": "a"}]}])
def test_a_request_that_names_its_intent_or_plan_is_not_classified(given):
    reader = IntentDetector(Catalog.model_validate({"intents": {"a": {}}}), pytest.fail)
    assert reader.read(Request(text="text", **given)).layer == "caller"
