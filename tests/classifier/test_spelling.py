import pytest

from shunter.classifier.encoder import Encoder
from shunter.classifier.model import Classifier
from shunter.classifier.spelling import Spelling
from tests.classifier.desk import routed
from tests.classifier.wording import SHOP

WORDS = {"invoice", "cancel", "reactivate", "change", "charge", "card", "réserver", "a1b2c3"}


@pytest.fixture(scope="module")
def shop(encoder: Encoder) -> Classifier:
    return Classifier(SHOP, encoder)


@pytest.mark.parametrize("word", ["invoice", "cancel", "réserver"])
def test_any_one_slip_after_the_first_letter_is_corrected(word: str):
    cuts = [(word[:at], word[at:]) for at in range(1, len(word) + 1)]
    slips = {
        start + new + end[gone:] for start, end in cuts for new in ("", "x") for gone in (0, 1)
    }
    slips |= {start + end[1] + end[0] + end[2:] for start, end in cuts if len(end) > 1}
    assert set(map(Spelling(WORDS, lambda _: False).corrected, slips)) == {word}


@pytest.mark.parametrize(
    "word",
    ["cancer", "deactivate", "chanrge", "crad", "invoxxe", "invoicing", "a1b2c4", "c" * 5000],
    ids=["a word", "first letter", "two fit", "short", "two slips", "longer", "a code", "huge"],
)
def test_a_word_that_may_mean_something_else_stays(word: str):
    assert Spelling(WORDS, lambda word: word == "cancer").corrected(word) == word


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("invioce pls", "invoice pls"),
        ("i lost my pasword", "i lost my password"),
        ("i don't want a refnud", "i don't want a refund"),
    ],
)
def test_a_misspelt_text_is_read_like_the_one_that_was_meant(shop: Classifier, typed, meant):
    assert shop.classify(typed) == shop.classify(meant)


def test_a_word_that_the_encoder_knows_is_not_taken_for_a_slip(shop: Classifier):
    assert (routed(shop, "cancle"), routed(shop, "cancer")) == ("cancel", None)
