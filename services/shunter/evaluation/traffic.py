"""This module reads unlabelled traffic, and has the classifier read each distinct text once."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from shunter.catalog import files
from shunter.classifier.model import Guess
from shunter.classifier.ridge import Matrix
from shunter.contracts.catalog import Catalog
from shunter.contracts.codec import fraction
from shunter.contracts.packet import Goal
from shunter.core.language.phrases import assent
from shunter.core.language.text import WORD, normalise
from shunter.core.rules.masking import hide_in_request
from shunter.errors import Refused, ShunterError
from shunter.evaluation import case_files
from shunter.evaluation.cases import Case
from shunter.evaluation.scoring import detector_for, progress
from shunter.router.classifier_setup import classifier_for

log = logging.getLogger(__name__)

MAX_TEXTS = 20_000
MAX_COMPARED = 2000  # distinct texts, since each is compared with every other
_MAX_WARNINGS = 5


@dataclass(frozen=True)
class Seen:
    """This is one distinct text of the traffic, with what the router makes of it."""

    text: str
    count: int
    guess: Guess
    goal: Goal

    @property
    def is_chat(self) -> bool:
        """Whether it is small talk, a bare yes or no, or has no words, and so needs no intent."""
        return bool(self.goal.remark) or assent(self.text) is not None or not WORD.search(self.text)


def read_traffic(path: Path, catalog: Catalog) -> list[str]:
    """Return callers' texts, with their sensitive fields masked. Any labels are ignored.

    The file is plain text with a request on each line, records of the `events` topic, or a file of
    cases. A row that cannot be read is skipped with a warning.
    """
    content = files.read_input(path)
    is_plain = path.suffix.lower() == ".txt" or not (
        path.suffix.lower() in case_files.FORMATS or content.lstrip().startswith(("{", "["))
    )
    rows = _lines(content) if is_plain else case_files.rows_in(path, content, labelled=False)
    found, skipped = list[tuple[int | str, str]](), list[str]()
    for line, load in rows:
        try:
            if (text := _text_in(load())) is not None:
                request = Case.model_construct(text=text).request()
                found.append((line, hide_in_request(text, request, catalog)))
        except (ValueError, Refused, RecursionError) as error:
            skipped.append(f"{path}:{line}: {error}")
    if not found:
        raise ShunterError("\n".join([f"{path} has no text of a request.", *skipped[:5]]))
    for problem in skipped[:_MAX_WARNINGS]:
        log.warning("Skipped %s", problem)
    if len(skipped) > _MAX_WARNINGS:
        log.warning("Skipped %d more rows.", len(skipped) - _MAX_WARNINGS)
    if len(found) > MAX_TEXTS:
        log.warning(
            "%s has %d texts, of which a sample of %d is used.", path, len(found), MAX_TEXTS
        )
        found = sorted(found, key=lambda row: fraction(str(row[0])))[:MAX_TEXTS]
    return [text for _, text in found]


def _lines(content: str) -> case_files.Rows:
    for number, line in files.numbered_lines(content):
        yield number, {"text": line}.copy


def _text_in(given: Any) -> str | None:
    """Return a row's text, or None for an event that does not begin a caller's request."""
    row = case_files.fold_keys(given)
    if str(row.get("schema")).startswith("shunter.event/"):
        data = row.get("data")
        if row.get("type") != "received" or not isinstance(data, dict):
            return None
        if data.get("parent") or data.get("continues") or not data.get("text"):
            return None
        row = data
    if not isinstance(text := row.get("text"), str) or not text.strip():
        raise ValueError("it has no text")
    return text.strip()


def survey(texts: Sequence[str], catalog: Catalog) -> list[Seen]:
    """Classify the texts without the judge. Those that a rule decides are left out."""
    detector, _ = detector_for(catalog.but(policy=catalog.policy.but(judge=None)))
    guesses: list[Guess] = []

    def classify(*given: Any) -> Guess:
        guesses.append(detector.classify(*given))
        return guesses[-1]

    watched = replace(detector, classify=classify)
    counts = Counter(map(normalise, texts))
    as_written = {normalise(text): text for text in reversed(texts)}
    seen = []
    for key in progress(list(counts), "reading"):
        guesses.clear()
        goal = watched.read(Case(text=as_written[key]).request())
        if guesses:
            seen.append(Seen(as_written[key], counts[key], guesses[0], goal))
    return seen


def commonest(seen: Sequence[Seen]) -> list[Seen]:
    """Return as many of the texts as can be compared. Equally common ones are drawn evenly."""
    return sorted(seen, key=lambda each: (-each.count, fraction(each.text)))[:MAX_COMPARED]


def likeness(texts: Sequence[str], catalog: Catalog) -> Matrix:
    return classifier_for(catalog, or_ngrams=False)[0].likeness(texts)
