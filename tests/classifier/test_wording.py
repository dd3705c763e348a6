import pytest

from shunter.classifier.encoder import Encoder
from shunter.classifier.model import Classifier
from shunter.core.language.clauses import clauses
from tests.classifier.desk import SURE, routed
from tests.classifier.wording import CASES, CATALOGS, SHOP

Classifiers = dict[tuple[str, bool], Classifier]


@pytest.fixture(scope="module")
def classifiers(encoder: Encoder) -> Classifiers:
    return {
        (name, encoded): Classifier(examples, encoder if encoded else None)
        for name, examples in CATALOGS.items()
        for encoded in (True, False)
    }


@pytest.mark.parametrize("encoded", [True, False], ids=["encoder", "n-grams"])
@pytest.mark.parametrize("catalog", CATALOGS)
def test_hard_wording_is_read_as_labelled(classifiers: Classifiers, catalog: str, encoded: bool):
    expected, found = {}, {}
    for name, text, asked, needs_encoder in CASES:
        if name == catalog and (encoded or not needs_encoder):
            guess = classifiers[catalog, encoded].classify(text)
            named = guess.mentions or [(guess.scores[0][0], guess.confidence)]
            expected[text] = asked
            found[text] = [intent for intent, confidence in named if confidence >= SURE]
            assert len(guess.mentions) == (len(asked) if len(asked) > 1 else 0), text
    assert found == expected


def test_two_requests_are_as_sure_as_the_surer(classifiers: Classifiers):
    shop = classifiers["shop", True]
    guess, alone = map(shop.classify, ["It never arrived, refund this order", "refund this order"])
    assert (guess.scores, guess.margin) == (alone.scores, alone.margin)
    assert guess.confidence == max(confidence for _, confidence in guess.mentions)


def test_a_refused_intent_comes_last_despite_keywords_and_favour(either):
    classifier = Classifier(SHOP, either, keywords={"refund": ["refund"]})
    guess = classifier.classify("I don't want a refund", {"refund": 0.9})
    assert (guess.scores[-1][0], guess.confidence) == ("refund", 0)


def test_a_refusal_in_an_example_does_not_let_every_refusal_through(either):
    examples = SHOP | {"refund": [*SHOP["refund"], "I don't want the shoes, refund them"]}
    assert routed(Classifier(examples, either), "I don't want a refund") is None


def test_a_refusal_after_a_pasted_log_is_seen(classifiers: Classifiers):
    log = "".join(f"12:00:{i:02} ERROR timed out, retry {i}\n" for i in range(60))
    text = f"{log}I don't want a refund, just tell me where my parcel is"
    assert routed(classifiers["shop", True], text) == "track"


@pytest.mark.parametrize(
    ("text", "most"),
    [
        ("the parcel is late", 1),
        ("I don't want a refund", 1),
        (", ".join(f"refund order {i}, where is parcel {i}" for i in range(90)), 11),
        (", ".join(f"I don't want thing {i}, refund my parcel {i}" for i in range(90)), 17),
    ],
    ids=["one clause", "one refusal", "many clauses", "many refusals"],
)
def test_the_encoder_is_called_sparingly(classifiers, encoder, monkeypatch, text: str, most: int):
    calls, layers = [], encoder.layers
    monkeypatch.setattr(encoder, "layers", lambda text: calls.append(text) or layers(text))
    classifiers["shop", True].classify(text)
    assert len(calls) <= most


def test_a_repeated_text_is_not_encoded_again(classifiers: Classifiers, encoder, monkeypatch):
    shop, text = classifiers["shop", True], "the courier has lost it"
    first = shop.classify(text)
    monkeypatch.setattr(encoder, "layers", None)
    assert shop.classify(text, {"refund": 0.3}) != first == shop.classify(text)


@pytest.mark.parametrize(
    "text",
    [
        "no internet",
        "not a single update",
        "not the colour i ordered",
        "i don't recognise this charge",
        "don't talk so fast",
        "要不要退款",
        "不要太贵",
        "有别的颜色吗",
        "不用付运费吗",
        "我不知道密码了",
    ],
)
def test_a_negative_that_turns_nothing_down_is_no_refusal(text: str):
    assert [clause.refused for clause in clauses(text)] == [None]


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("Where is my parcel and can you book me a flight", "can you book me a flight"),
        ("Book me a flight to Rome and reset my password", "book me a flight to rome"),
        ("Reset my password. Do you sell gift vouchers?", "do you sell gift vouchers?"),
        ("Send me an invoice. Also, my kettle leaks", "my kettle leaks"),
        ("我要退款，顺便告诉我北京天气", "告诉我北京天气"),
        ("我的快递到哪了？告诉我北京天气", "告诉我北京天气"),
        ("我的快递到哪了，我想周末送朋友", None),
        ("Where is my parcel? Can you check? It is urgent", None),
        ("Send me an invoice and let me know asap", None),
        ("I can't log in, what is going on?", None),
        ("Refund this order and have a nice day", None),
        ("Send me an invoice and put my company on it", None),
    ],
)
def test_a_further_request_that_fits_no_intent_is_named(classifiers: Classifiers, text, left):
    for encoded in (True, False):
        guess = classifiers["shop", encoded].classify(text)
        assert [words for words, _ in guess.unclear] == ([left] if left else []), encoded


def test_a_few_shared_letters_make_no_second_request(classifiers: Classifiers):
    guess = classifiers["shop", False].classify("Where is my parcel? Also, freeze the card")
    assert (guess.mentions, [words for words, _ in guess.unclear]) == ((), ["freeze the card"])


def test_no_labelled_text_with_only_known_requests_has_an_unclear_clause(classifiers: Classifiers):
    unclear = [t for name, t, _, _ in CASES if classifiers[name, True].classify(t).unclear]
    assert unclear == []


def test_an_and_parts_two_intents_whatever_word_follows(classifiers: Classifiers):
    guess = classifiers["office", True].classify("book a meeting room and apply for sick leave")
    assert [intent for intent, _ in guess.mentions] == ["book_room", "leave"]


@pytest.mark.parametrize(
    ("text", "left"),
    [
        (
            "Reset my password and is it possible to rent a bicycle",
            "is it possible to rent a bicycle",
        ),
        (
            "Send me an invoice, what were the top stories this week",
            "what were the top stories this week",
        ),
        ("Where is my parcel and who won the football match", "who won the football match"),
        ("Send me an invoice and is it possible to put my company on it", None),
        ("Good morning. I want a refund, please.", None),
    ],
)
def test_a_word_that_points_at_nothing_hides_no_further_request(classifiers, text, left):
    for encoded in (True, False):
        guess = classifiers["shop", encoded].classify(text)
        assert [words for words, _ in guess.unclear] == ([left] if left else []), encoded


def test_a_request_with_a_condition_is_not_dismissed_but_stays_doubtful(classifiers: Classifiers):
    text = "Please refund my order unless you already did. Where is my parcel?"
    guess = classifiers["shop", True].classify(text)
    assert [intent for intent, _ in guess.mentions] == ["refund", "track"]
    assert ("refund" in guess.doubtful, guess.refused) == (True, ())
