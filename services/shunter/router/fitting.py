"""Loading the encoder and fitting the classifier. It blocks, and may download."""

import logging
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from shunter.contracts.catalog import Catalog
from shunter.contracts.policy import Endpoint
from shunter.errors import ShunterError
from shunter.router.reading import Reader

if TYPE_CHECKING:
    from shunter.classifier.model import Classifier, Guess

log = logging.getLogger(__name__)


def fit(catalog: Catalog, *, or_ngrams: bool) -> tuple[Reader, str]:
    """The reader, and a hash of its encoder's weights.

    With `or_ngrams` it goes on without an encoder that cannot be had. A router that may be one of
    several replicas must not, since it would route differently from the others.
    """
    from shunter.classifier.vectors import EncoderUnavailable

    if catalog.policy.judge:
        from shunter.adapters.model_client import check_endpoint

        check_endpoint(catalog.policy.judge)
    classifier, weights = classifier_for(catalog, or_ngrams=or_ngrams)
    calibration = catalog.policy.calibration
    if calibration and (calibration.encoder, calibration.intents) != (
        weights,
        catalog.intents_version,
    ):
        log.warning(
            "The calibration is for another encoder or other intents, and is not used. "
            "Run: shunter tune"
        )
        calibration = None

    def classify(*given: Any) -> "Guess":
        try:
            return classifier.classify(*given)
        except EncoderUnavailable as error:
            raise ShunterError(str(error)) from error

    return Reader(catalog, classify, calibration), weights


def classifier_for(catalog: Catalog, *, or_ngrams: bool) -> tuple["Classifier", str]:
    from shunter.classifier.vectors import EncoderUnavailable

    taught = _Taught(catalog.intents_version, catalog)
    try:
        return _fitted(taught, _load(catalog.policy.encoder))
    except EncoderUnavailable as error:
        if not or_ngrams:
            raise ShunterError(
                f"{error} Replicas must agree, so this router will not start without it."
            ) from error
        log.warning("%s Going on with n-grams alone, which route less well.", error)
        return _fitted(taught, None)


@dataclass(frozen=True)
class _Taught:
    """A catalog, equal to any other from which the classifier would learn the same."""

    version: str
    catalog: Catalog = field(compare=False)


@lru_cache(maxsize=1)
def _fitted(taught: _Taught, encoder: Any) -> tuple["Classifier", str]:
    """The last is kept, since most new catalogs change no intent, and a large fit takes seconds."""
    from shunter.classifier.model import Classifier

    intents, signals = taught.catalog.intents.items(), taught.catalog.policy.signals
    classifier = Classifier(
        {name: intent.examples for name, intent in intents},
        encoder,
        descriptions={name: intent.description for name, intent in intents if intent.description},
        keywords={name: intent.keywords for name, intent in intents if intent.keywords},
        counter_examples={n: i.counter_examples for n, i in intents if i.counter_examples},
        similarity=signals.similarity,
        keyword_weight=signals.keywords,
    )
    return classifier, encoder.fingerprint if encoder else "none"


@lru_cache(maxsize=1)
def _load(encoder: str | Endpoint) -> Any:
    """Each kind is imported only when it is used: onnxruntime and the hub's client take 40 MB."""
    if encoder == "none":
        return None
    if isinstance(encoder, Endpoint):
        from shunter.router.endpoints import RemoteEncoder

        return RemoteEncoder(encoder)
    from shunter.classifier.encoder import load_encoder

    return load_encoder(encoder)
