"""These tests share the one large model that the suite downloads."""

import pytest

from shunter.classifier.encoder import load_encoder
from shunter.classifier.model import Classifier
from shunter.classifier.model_files import find_model
from shunter.contracts.catalog import Catalog
from shunter.contracts.request import Request
from shunter.core import last_release
from shunter.errors import CatalogError
from shunter.router.classifier_setup import fit
from tests.classifier.wording import SHOP
from tests.conftest import Unavailable, obtaining
from tests.evaluation.desk import project

ACCURATE = "sentence-transformers/all-mpnet-base-v2"
VAGUE = "the courier never turned up"


@pytest.fixture(scope="module")
def accurate(pytestconfig):
    with obtaining("The accurate encoder", pytestconfig):
        try:
            find_model(ACCURATE)
        except (
            OSError
        ) as error:  # The hub's refusals are of this kind, and a bad conversion is not.
            raise Unavailable(str(error)) from error
    return load_encoder(ACCURATE)


@pytest.fixture
def shown(accurate, monkeypatch):
    texts, layers = [], accurate.layers
    monkeypatch.setattr(accurate, "layers", lambda text: texts.append(text) or layers(text))
    return texts


def test_mpnet_gives_the_vector_that_its_float_weights_give(accurate):
    vector = accurate.encode("This is an example sentence")
    assert vector.shape == (768,)
    assert vector[:4] == pytest.approx([0.0226, -0.0783, -0.0231, -0.0050], abs=0.008)


def test_the_later_encoder_reads_only_english_texts_that_are_in_doubt(encoder, accurate, shown):
    first, alone = Classifier(SHOP, encoder), Classifier(SHOP, accurate)
    cascade = Classifier(SHOP, encoder, later=[accurate])
    shown.clear()
    others = ["明天北京天气怎么样", "donde puedo comprar zapatos", "wie wird das wetter morgen"]
    for text in ["where has my parcel got to", *others]:
        assert cascade.classify(text) == first.classify(text)
    assert shown == []
    assert cascade.classify(VAGUE) == alone.classify(VAGUE) != first.classify(VAGUE)


def test_it_cannot_overrule_an_intent_whose_examples_it_cannot_read(encoder, accurate):
    examples = {"weather": ["明天天气怎么样", "今天会下雨吗"], "refund": SHOP["refund"]}
    text = "should I take an umbrella"
    guess = Classifier(examples, encoder, later=[accurate]).classify(text)
    assert (guess.scores[0][0], guess) == ("weather", Classifier(examples, encoder).classify(text))


def test_a_catalog_lists_the_encoders(default_encoder, encoder, accurate):
    intents = {name: {"examples": texts} for name, texts in SHOP.items()}
    policy = {"encoder": [default_encoder, ACCURATE]}
    catalog = Catalog.model_validate({"intents": intents, "policy": policy})
    detector, weights = fit(catalog, or_ngrams=False)
    assert weights == f"{encoder.fingerprint}+{accurate.fingerprint}"
    expected = Classifier(SHOP, accurate).classify(VAGUE).confidence
    assert detector.read(Request(text=VAGUE)).confidence == expected
    assert last_release.new_keys(catalog) == ["policy.encoder"]


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        ([], "one to three encoders"),
        (["a", "b", "c", "d"], "one to three encoders"),
        (["a", "None"], "n-grams always go first"),
        (["a", "a"], "listed twice"),
        (["a", ["b"]], "encoder.1: expected text"),
        (["a", {"url": "http://localhost"}], "encoder.1.model"),
    ],
)
def test_a_list_that_makes_no_cascade_is_refused_with_one_message(listed, message):
    with pytest.raises(CatalogError, match=message) as refusal:
        project(policy={"encoder": listed})
    assert str(refusal.value).count("policy.encoder") == 1
