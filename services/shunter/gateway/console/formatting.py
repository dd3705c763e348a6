"""This module formats numbers, times and reason codes, so that they can be read at a glance."""

import json
from datetime import UTC, datetime
from typing import Any

from shunter.gateway.console.short_names import tell_apart

_TONES = {
    "completed": "good",
    "failed": "bad",
    "rejected": "bad",
    "cancelled": "quiet",
    "in_progress": "busy",
    "pending": "busy",
    "needs_input": "wait",
    "needs_approval": "wait",
    "needs_review": "wait",
}

ADVICE = {
    "aborted": "An agent found that it cannot be done. Any effect that has an undo is taken back.",
    "agent_asked": "An agent has a question for the caller.",
    "agents_exhausted": "Every agent that could take it has failed. Fix the cause and reassign "
    "it, or deal with it yourself and resolve it.",
    "approval_required": "A tool call needs approval. It is made with exactly the arguments shown.",
    "awaiting_signal": "Its agent waits for a signal. The command shunter signal sends one.",
    "budget_exhausted": "It has used up its attempts, tokens or cost. Reassigning gives it a new "
    "budget.",
    "caller_wrote": "A person holds the session, and the caller has written to them.",
    "person_requested": "The caller has asked for a person. Take the session, or resolve this.",
    "person_wrote": "A person holds the session, and has written to the caller.",
    "released": "The person who held the session has handed it back.",
    "taken_over": "A person has taken the session over.",
    "takeover_expired": "The person who held the session fell silent for policy.expiry.takeover.",
    "cancelled": "It was cancelled. Any side effect that had taken place is listed below.",
    "ledger_restored": "The ledger was restored, and what this request did after the backup is "
    "unknown. Check for side effects, and then resolve or reassign it.",
    "cannot_ask": "There was a question, and this caller cannot be asked one.",
    "confirmation_required": "The caller has to say yes to a tool call.",
    "crashed": "A service or worker kept dying on it. Fix the cause, and replay the dead letter.",
    "deadline_exceeded": "It ran out of time. The timeline shows where the time went; the limit is "
    "policy.budget.time, or the request's own.",
    "denied": "A person refused it.",
    "effect_adopted": "Another request relies on an effect that was to be undone. Undo it all the "
    "same, or leave it.",
    "escalated": "The agent asked for a person.",
    "expired": "Nobody settled its wait within policy.expiry.",
    "guard_failed": "A guard raised, hung or gave no clear verdict, so the text is unchecked.",
    "guard_rejected": "A guard rejected what the caller wrote.",
    "guard_review": "A guard wants a person to read what the caller wrote.",
    "loop": "It came back to an agent with nothing new. Reassign it, or resolve it.",
    "max_handoffs": "It was handed off more often than policy.max_handoffs allows.",
    "missing_context": "The caller's system has to supply a field in the request's context.",
    "missing_input": "The caller was asked for a field that the intent needs.",
    "no_eligible_agent": "No agent may take it. The last route shows what excluded each.",
    "agents_unavailable": "Its agents are drained, without workers or failing. See Agents.",
    "no_healthy_agent": "Its agents are drained, without workers or failing. See Agents, then "
    "reassign it.",
    "moved_on": "The caller went on to something else, or said goodbye, without answering.",
    "not_before": "Its sender asked for it to begin later.",
    "overloaded": "Its tenant had as many open requests as policy.tenants allows. The Retry page "
    "sends it again.",
    "permission_denied": "The caller lacks a permission that this needs.",
    "review_expired": "Its review expired, so nothing was undone. If nobody has dealt with it "
    "elsewhere, have it undone.",
    "review_required": "The catalog sends this intent straight to a person.",
    "sleeping": "Its agent sleeps, and runs again afterwards.",
    "step_failed": "A step that its plan cannot do without has failed.",
    "superseded": "A later request of the same session took over from it.",
    "tenant_budget": "Its tenant had used up its budget in policy.tenants. See the Tenants page.",
    "tool_not_allowed": "The agent called a tool that its capability does not list.",
    "undo_failed": "An effect could not be undone. Fix the cause and try again, or take it back "
    "yourself and resolve it.",
    "unknown_effect": "A side effect may or may not have taken place. Check its key with the "
    "provider, then say what you found.",
    "unknown_intent": "It named an intent that the catalog does not have.",
    "unsure_intent": "The router could not tell what was meant. The first route shows the scores.",
    "withdrawn": "The caller withdrew it.",
}


def tone(status: str) -> str:
    return _TONES.get(status, "quiet")


def words(code: str | None) -> str:
    return (code or "").replace("_", " ")


def duration(seconds: float) -> str:
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= 1.5 * size or seconds == size:
            return f"{_short(seconds / size)} {unit}"
    return f"{_short(seconds)} s" if seconds >= 0.9995 else f"{_short(max(seconds, 0) * 1000)} ms"


def amount(value: float | None, unit: str = "count") -> str:
    if value is None:
        return "–"
    if unit == "share":
        return f"{value * 100:,.1f}".removesuffix(".0") + "%"
    if unit == "seconds":
        return duration(value)
    if unit == "cost" and 0 < value < 100:
        return f"{value:.6f}".rstrip("0") if value < 0.001 else f"{value:.3g}"
    return f"{value:,.0f}"


def _short(value: float) -> str:
    return f"{value:.1f}".removesuffix(".0") if value < 10 else f"{value:,.0f}"


def moment(at: datetime, pattern: str = "%Y-%m-%d %H:%M:%S") -> str:
    return at.astimezone(UTC).strftime(pattern)


def shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def fit(text: str, columns: int) -> str:
    """Shorten a name that is shown by itself. For several, use `tell_apart`."""
    return tell_apart([text], columns)[text]
