"""This module loads the encoder and fits the classifier. Both block, and loading may download."""

import logging
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from shunter.contracts.catalog import Catalog
from shunter.contracts.policy import Endpoint
from shunter.errors import ShunterError
from shunter.router.intent_detection import IntentDetector
from shunter.router.remote_encoder import EncoderAway, RemoteEncoder, TextRefused
from shunter.system import forks

if TYPE_CHECKING:
    from shunter.classifier.model import Classifier, Guess

log = logging.getLogger(__name__)


def fit(catalog: Catalog, *, or_ngrams: bool) -> tuple[IntentDetector, str]:
    """Return an intent detector for this catalog, and a hash of its encoder's weights.

    With `or_ngrams`, go on with n-grams alone if the encoder cannot be loaded. A router that may be
    one of several replicas must not do so, because it would route differently from the others.
    """
    from shunter.classifier.embeddings import EncoderUnavailable

    if catalog.policy.judge:
        from shunter.adapters.models.call import prepare

        prepare(catalog.policy.judge)
    classifier, weights = classifier_for(catalog, or_ngrams=or_ngrams)
    calibration = catalog.policy.calibration
    if calibration and not any(_is_for(catalog, s) for s in (weights, stamp(catalog, weights))):
        log.warning(
            "The calibration is for another encoder or other intents, and is not used. "
            "Run: shunter tune"
        )
        calibration = None

    def classify(*given: Any) -> "Guess":
        try:
            return classifier.classify(*given)
        except EncoderUnavailable as error:
            raise EncoderAway(str(error)) from error

    return IntentDetector(catalog, classify, calibration), weights


def stamp(catalog: Catalog, weights: str) -> str:
    """Return the `encoder` of a new calibration, for an encoder whose weights have this hash.

    Release 0.1.0 lowered no catalog's confidence. Where this version does, the stamp differs, and a
    calibration with the bare hash gets the confidence that it was fitted to.
    """
    from shunter.classifier.confidence import caution_for

    return f"{weights}/2" if caution_for(*size_of(catalog)) else weights


def size_of(catalog: Catalog) -> tuple[int, int]:
    """Return the numbers of intents and of examples."""
    return len(catalog.intents), sum(len(intent.examples) for intent in catalog.intents.values())


def _is_for(catalog: Catalog, encoder: str) -> bool:
    made = catalog.policy.calibration
    return made is not None and (made.encoder, made.intents) == (encoder, catalog.intents_version)


def classifier_for(catalog: Catalog, *, or_ngrams: bool) -> tuple["Classifier", str]:
    from shunter.classifier.embeddings import EncoderUnavailable

    if any(isinstance(encoder, Endpoint) for encoder in catalog.policy.encoders):
        # A forked child needs its own connections, or it could read its parent's responses.
        forks.call_in_child(_load, lambda load: load.cache_clear())
    try:
        return _classifier(catalog, _load(catalog.policy.encoders))
    except (EncoderUnavailable, TextRefused) as error:  # the refused text is the catalog's
        if not or_ngrams:
            raise ShunterError(
                f"{error} Replicas must agree, so this router will not start without it."
            ) from error
        log.warning("%s Going on with n-grams alone, which route less well.", error)
        return _classifier(catalog, ())


def _classifier(catalog: Catalog, encoders: tuple[Any, ...]) -> tuple["Classifier", str]:
    """Return the fitted classifier, and a hash of its encoders' weights."""
    weights = "+".join(encoder.fingerprint for encoder in encoders) or "none"
    as_released = _is_for(catalog, weights) and stamp(catalog, weights) != weights
    return _fitted(_TrainingData(catalog.intents_version, as_released, catalog), encoders), weights


@dataclass(frozen=True)
class _TrainingData:
    """This is a cache key. Catalogs are equal if the classifier would learn the same from them."""

    version: str
    as_released: bool
    catalog: Catalog = field(compare=False)


@lru_cache(maxsize=1)
def _fitted(data: _TrainingData, encoders: tuple[Any, ...]) -> "Classifier":
    """Fit the classifier.

    The last one is cached, since most new catalogs change no intent, and a large fit takes seconds.
    """
    from shunter.classifier.model import Classifier

    intents, signals = data.catalog.intents.items(), data.catalog.policy.signals
    return Classifier(
        {name: intent.examples for name, intent in intents},
        encoders[0] if encoders else None,
        descriptions={name: intent.description for name, intent in intents if intent.description},
        keywords={name: intent.keywords for name, intent in intents if intent.keywords},
        counter_examples={n: i.counter_examples for n, i in intents if i.counter_examples},
        similarity=signals.similarity,
        keyword_weight=signals.keywords,
        later=encoders[1:],
        caution=0 if data.as_released else None,
    )


@lru_cache(maxsize=1)
def _load(encoders: tuple[str | Endpoint, ...]) -> tuple[Any, ...]:
    return tuple(_encoder(encoder) for encoder in encoders if encoder != "none")


def _encoder(encoder: str | Endpoint) -> Any:
    """Load the encoder. Import only its kind: onnxruntime and the hub's client take 40 MB."""
    if isinstance(encoder, Endpoint):
        return RemoteEncoder(encoder)
    from shunter.classifier.encoder import load_encoder

    return load_encoder(encoder)
