"""Loading the encoder and fitting the classifier. It blocks, and may download."""

import logging
from functools import lru_cache
from typing import TYPE_CHECKING

from shunter.contracts.catalog import Catalog
from shunter.errors import ShunterError
from shunter.router.reading import Reader

if TYPE_CHECKING:
    from shunter.classifier.encoder import Encoder

log = logging.getLogger(__name__)


def fit(catalog: Catalog, *, or_ngrams: bool) -> tuple[Reader, str]:
    """The reader, and a hash of its encoder's weights.

    With `or_ngrams` it goes on without an encoder that cannot be had. A router that may be one of
    several replicas must not, since it would route differently from the others.
    """
    from shunter.classifier.encoder import EncoderUnavailable
    from shunter.classifier.model import Classifier

    encoder = None
    try:
        if catalog.policy.encoder != "none":
            encoder = _load(catalog.policy.encoder)
    except EncoderUnavailable as error:
        if not or_ngrams:
            raise ShunterError(
                f"{error} Replicas must agree, so this router will not start without it. "
                "To route by n-grams alone, set policy.encoder to none."
            ) from error
        log.warning("%s Going on with n-grams alone, which route less well.", error)
    intents = catalog.intents.items()
    classifier = Classifier(
        {name: intent.examples for name, intent in intents},
        encoder,
        descriptions={name: intent.description for name, intent in intents if intent.description},
        keywords={name: intent.keywords for name, intent in intents if intent.keywords},
    )
    return Reader(catalog, classifier.classify), encoder.fingerprint if encoder else "none"


@lru_cache(maxsize=1)
def _load(name: str) -> "Encoder":
    from shunter.classifier.encoder import load_encoder

    return load_encoder(name)
