"""This module words what `learn` proposes from unlabelled traffic, and from the judge."""

from pathlib import Path
from typing import Any

from shunter.contracts.catalog import Catalog
from shunter.evaluation.intent_proposals import propose_intents
from shunter.evaluation.traffic import read_traffic, survey
from shunter.evaluation.written_examples import write_examples

Proposal = tuple[dict[str, Any], list[str]]
"""This is what `--json` prints, which has the `change`, and the remarks that go with it."""

READ_THEM = "These are callers' words. Read them before you add them to the catalog."


def new_intents(catalog: Catalog, traffic: Path, least: int, most: int) -> Proposal:
    texts = read_traffic(traffic, catalog)
    seen = survey(texts, catalog)
    unsure = sum(each.count for each in seen if not (each.goal.intent or each.is_chat))
    groups = propose_intents(seen, catalog, least=least, most=most)
    remarks = [f"Of {len(texts)} texts, no intent takes {unsure}, leaving small talk aside."]
    remarks += [f"  {g.name}: {g.requests} requests, nearest to {g.nearest}" for g in groups]
    if groups:
        remarks.append("Make each group a new intent with an agent, or examples of its nearest.")
    remarks.append(READ_THEM if groups else "There is nothing to propose.")
    intents = {group.name: {"examples": group.examples} for group in groups}
    data = {"change": {"intents": intents} if intents else {}, "requests": len(texts)}
    return data | {"unsure": unsure, "groups": [vars(group) for group in groups]}, remarks


def written_examples(catalog: Catalog, count: int) -> Proposal:
    written = write_examples(catalog, count)
    remarks = [f"  left out, {cause}: {number}" for cause, number in written.left_out.items()]
    remarks += [f"  nothing for {name}: {cause}" for name, cause in written.failures.items()]
    intents = {name: {"examples": texts} for name, texts in written.examples.items()}
    advice = "A model wrote these. Add only those that have the intent under which they stand."
    remarks = [advice if intents else "There is nothing to propose.", *remarks]
    data = {"left_out": written.left_out, "failures": written.failures}
    return {"change": {"intents": intents} if intents else {}, **data}, remarks
