"""This module words approvals and their edits, for the command line and the console."""

from collections.abc import Mapping, Sequence
from typing import Any

from shunter.contracts.approval import Approval, ApprovalRule
from shunter.contracts.codec import dumps
from shunter.contracts.result import Wait


def describe_edits(before: Mapping[str, Any], after: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name} from {dumps(before.get(name)).decode()} to {dumps(value).decode()}"
        for name, value in after.items()
    )


def describe_rule(rule: ApprovalRule | None) -> str:
    """Say which calls a rule, or a tool's `approval: true`, makes wait."""
    comparisons = [
        f"{name} is {comparison.replace('_', ' ')} {dumps(operand).decode()}"
        for name, condition in (rule.when.items() if rule else ())
        for comparison, operand in condition.model_dump(exclude_none=True).items()
    ]
    return f"when {' and '.join(comparisons)}" if comparisons else "for every call"


def describe_approvers(approvals: Sequence[Approval]) -> list[str]:
    return [
        f"approved by {approval.by}"
        + (f", who edited {describe_edits(approval.before, approval.after)}" * bool(approval.after))
        + " (void)" * approval.voided
        for approval in approvals
    ]


def describe_approvals(wait: Wait) -> list[str]:
    """Return a line for each approval that a call has had, and one for what it still needs."""
    lines = describe_approvers(wait.approvals)
    if needs := wait.needs:
        left = max(needs.people - sum(not approval.voided for approval in wait.approvals), 1)
        lines.append(
            f"{'escalated; ' * needs.escalated}needs {left} {'person' if left == 1 else 'people'}"
            + f" with {' or '.join(needs.by)}" * bool(needs.by)
            + f", who may edit {', '.join(needs.may_edit)}" * bool(needs.may_edit)
        )
    return lines
