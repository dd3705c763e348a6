"""The smallest useful catalog, and the router's two thresholds."""

from shunter.classifier.model import Classifier

DEFAULT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SURE, SURE_FOR_HIGH_RISK = 0.75, 0.95

EXAMPLES = {
    "shipping": ["where is my parcel", "has my order shipped", "我的快递到哪了"],
    "refunds": ["I want my money back", "refund this order", "我要退款"],
}
DESCRIPTIONS = {"shipping": "Tracks parcels.", "refunds": "Handles refunds."}


def routed(classifier: Classifier, text: str, threshold: float = SURE) -> str | None:
    guess = classifier.classify(text)
    return guess.scores[0][0] if guess.confidence >= threshold else None
