"""This module corrects a text's goal by what the session was about, and by what small talk is."""

from collections.abc import Sequence

from shunter.contracts.catalog import Catalog
from shunter.contracts.file import ONLY_FILES
from shunter.contracts.packet import Goal, Turn
from shunter.contracts.request import Request
from shunter.core.language import second_thoughts
from shunter.core.language.clauses import is_a_question
from shunter.core.language.phrases import assent
from shunter.core.rules import facts, patterns
from shunter.router.open_turns import can_act
from shunter.router.remarks import with_small_talk

# An unsure text keeps the last turn's intent if that scores within the gap of the best, and
# reaches the floor. Both were chosen on the validation split of benchmarks/follow_ups.py.
FOLLOW_UP_GAP = 0.1
FOLLOW_UP_FLOOR = 0.15
_LIKELY = 3
_ASKS_THE_SAME = second_thoughts.wording_of("what how about")


def in_context(
    request: Request, goal: Goal, history: Sequence[Turn], catalog: Catalog, *, chats: bool = True
) -> Goal:
    """Return the goal of a text that follows these turns. This is quick, and does no I/O."""
    text = request.text
    if goal.layer == "caller" or text == ONLY_FILES:
        return goal
    if chats and not (request.attachments or _replies_to_an_offer(text, history)):
        if (chat := with_small_talk(text, goal, catalog)) is not goal:
            return chat
    if not request.session_id and not history:
        return goal
    values = facts.in_text(text, catalog)
    subjects = [t.intent for t in reversed(history) if not t.remark]
    if (intent := _followed(text, goal, values, subjects, catalog)) and intent != goal.intent:
        return _with_intent(goal, intent)
    # A sure intent gives way too, if it has no use for a value and lacks one that it needs.
    is_open = goal.intent is None or (
        goal.layer == "classifier"
        and not (goal.secondary or _takes(goal.intent, values, catalog))
        and not {*catalog.intent(goal.intent).inputs} <= values.keys()
    )
    if is_open and (intent := _only_taker(values, catalog)):
        return _with_intent(goal, intent).but(doubtful=[intent])
    return goal


def _with_intent(goal: Goal, intent: str) -> Goal:
    scores = {intent: goal.scores.get(intent, 0)} | goal.scores
    return goal.but(intent=intent, layer="session", scores=scores, secondary=[], mentions={})


def _replies_to_an_offer(text: str, history: Sequence[Turn]) -> bool:
    said = history[-1].answer if history and not history[-1].remark else None
    return bool(said and patterns.narrow(said).rstrip().endswith("?")) and assent(text) is not None


def _followed(
    text: str, goal: Goal, values: dict[str, str], subjects: list[str | None], catalog: Catalog
) -> str | None:
    """Return the intent of the earlier turn whose subject a text continues, if it does."""
    takers = (s for s in subjects if s in catalog.intents and _takes(s, values, catalog))
    if values and goal.layer != "rule" and (taker := next(takers, None)):
        rest = patterns.narrow(text)
        for value in values.values():
            rest = rest.replace(value, " ")
        has_cue = second_thoughts.corrects(text) or second_thoughts.adds(text)
        if second_thoughts.says_no_more(rest, _ASKS_THE_SAME):  # such as "and O1002 too"
            if goal.intent is None or has_cue or not second_thoughts.wording_of(rest):
                return taker
        # A side effect that follows from this is asked about, which says more than a menu would.
        best = next(iter(goal.scores), taker)
        is_outdone = best != taker and can_act(best, catalog) and _takes(best, values, catalog)
        is_likely = second_thoughts.corrects(text) or (
            not is_outdone and (has_cue or taker in list(goal.scores)[:_LIKELY])
        )
        if (
            goal.intent is None
            and is_likely
            and can_act(taker, catalog)
            and not is_a_question(text)
        ):
            return taker
    last = subjects[0] if subjects else None
    if goal.intent is not None or last not in catalog.intents:
        return None
    if assent(text) is not None:
        return last
    if catalog.intents[last].risk == "high" or _only_taker(values, catalog) not in (None, last):
        return None
    score, names_input = goal.scores.get(last, 0), values.keys() & {*catalog.intents[last].inputs}
    close = max(goal.scores.values()) - score <= FOLLOW_UP_GAP
    return last if close and (score >= FOLLOW_UP_FLOOR or names_input) else None


def _takes(intent: str, values: dict[str, str], catalog: Catalog) -> bool:
    return values.keys() - catalog.public_fields <= {*catalog.fields_of(intent)} and bool(
        values.keys() & {*catalog.fields_of(intent)}
    )


def _only_taker(values: dict[str, str], catalog: Catalog) -> str | None:
    """Return the intent with side effects that alone has a use for these values, such as a seat."""
    if not values:
        return None
    takers = [name for name in catalog.intents if _takes(name, values, catalog)]
    is_telling = len(takers) == 1 and len(catalog.fields_of(takers[0])) > 1
    return takers[0] if is_telling and can_act(takers[0], catalog) else None
