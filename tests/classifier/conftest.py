import pytest

from shunter.classifier.encoder import Encoder, load_encoder

from .desk import DEFAULT_ENCODER


@pytest.fixture(scope="session")
def encoder() -> Encoder:
    return load_encoder(DEFAULT_ENCODER)


@pytest.fixture(params=["encoder", "n-grams"])
def either(request: pytest.FixtureRequest) -> Encoder | None:
    """Runs a test with the encoder, and again without."""
    return request.getfixturevalue("encoder") if request.param == "encoder" else None
