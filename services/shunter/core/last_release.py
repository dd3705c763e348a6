"""This module finds what is new in a catalog, a record or an entry, as the last release sees it.

Whatever `last_release_models.py` does not list is new. While an upgrade is under way, that
release's processes may run beside this one's, so nothing new may reach them. A downgrade refuses
while anything new is in use.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, TypeVar, cast

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from shunter.contracts.base import Carried
from shunter.contracts.catalog import Catalog
from shunter.contracts.command import Command
from shunter.contracts.request import Request
from shunter.core.decision import Decision
from shunter.core.last_release_models import FIELDS, VALUES
from shunter.core.ledger_entry import Entry
from shunter.core.rules.replies import CONFIRMATION

T = TypeVar("T")

NAME = "0.1.0"
REVISION = "0001"
UPGRADING = "upgrading"
"""The reason of a rejection, and the cause of a dead letter, for a feature that has to wait."""
OWN_REVISION = "0002"
"""The ledger's revision that this code is written for. It also stands for the code's version."""

# With these values, new keys only keep to what the last release does anyway.
_AS_BEFORE = {
    "Intent.confirm": "when_doubted",
    "Policy.small_talk": False,
    "Policy.takeover": "manual",
}
# Nothing goes wrong if the last release ignores these.
_HARMLESS = """
    Policy.ignore_fields Policy.shortcuts Judge.parameters ChatModel.parameters
    Request.priority Request.requested_by Request.sent_by Request.ignored_fields
    Command.permissions Command.arguments Command.sent_digest
    Result.session_id Result.open_question Packet.open_question Packet.obeyed Packet.requesters
    Packet.canaries
    Goal.unclear Packet.unclear Result.unclear
    Trace.began Trace.upstream Fact.doubt Goal.inherited Turn.remark Turn.by Turn.note Step.held
    Proposal.inputs Proposal.input_schema Failure.excused Call.content
    Claim.content Claim.ground Claim.order Claim.inherited Claim.shared Claim.adopted_by
""".split()  # noqa: SIM905
# These are only names for messages. What is not listed here is still new.
_FEATURES = {
    "a sleep or a signal": "Pause Signal Step.woke Wait.kind=signal Wait.signal Wait.key",
    "a timer": "Wait.kind=timer Request.not_before",
    "an outage": "Wait.kind=outage Goal.outage Step.written_off",
    "the status pending": "Branch.state=pending Result.status=pending",
    "a held task": "Step.place",
    "an undo": """Branch.state=undoing Claim.state=undone Effect.status=undone Claim.undoes
        Claim.undoing Wait.undo""",
    "an approval rule": "Wait.needs Wait.approvals Effect.approvals Claim.approvals",
    "a takeover": "SessionCommand Wait.kind=takeover Wait.by Packet.takeover Result.messages",
    "a file": """Request.attachments Command.attachments Packet.attachments Packet.files_from
        Answer.files Part.files Result.files RemoteTask.attachments""",
    "a retry": "Packet.first_try Request.retry_of Result.retry_of",
    "a guard": "Packet.withheld",
    "a later message": "Entry.later Packet.gathering Goal.remark",
    "a confirmation that the last release would not wait for": "Wait.reason=confirmation",
}
_FEATURE_OF = {what: name for name, signs in _FEATURES.items() for what in signs.split()}


class TooNew(Exception):
    """A decision would have given the last release something that it cannot read."""


class New(NamedTuple):
    what: str
    """A model, a field as `Model.field`, or a value as `Model.field=value`."""
    path: str
    is_unreadable: bool
    """Whether the last release cannot read what holds it. Otherwise it ignores it."""

    @property
    def feature(self) -> str:
        return _FEATURE_OF.get(self.what, self.what)


def new_keys(catalog: Catalog) -> list[str]:
    """Return the path of each key that the catalog sets, and the last release would not obey."""
    return [new.path.lstrip(".") for new in new_in(catalog)]


def new_in_entry(entry: Entry) -> Iterator[New]:
    for branch in entry.branches.values():
        yield from _new_value("Branch.state", branch.state, "")
        yield from new_in(branch.record)
        wait = branch.packet.wait
        if wait and wait.reason == CONFIRMATION and not branch.packet.tentative:
            yield New("Wait.reason=confirmation", "", is_unreadable=False)
    yield from new_in([entry.result, entry.claims])
    if entry.later:
        yield New("Entry.later", "", is_unreadable=False)


def new_in(value: Any, path: str = "") -> Iterator[New]:
    if isinstance(value, dict | list | tuple):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from new_in(item, f"{path}.{name}")
    elif isinstance(value, BaseModel):
        model = type(value).__name__
        if model not in FIELDS:
            yield New(model, path, is_unreadable=True)
            return
        for name, field in type(value).model_fields.items():
            given, what = getattr(value, name), f"{model}.{name}"
            if name in FIELDS[model]:
                yield from _new_value(what, given, f"{path}.{name}")
                yield from new_in(given, f"{path}.{name}")
            elif what not in _HARMLESS:
                default = _default(field)
                if given not in (default, _AS_BEFORE.get(what, default)):
                    yield New(what, f"{path}.{name}", is_unreadable=False)


def _new_value(field: str, value: Any, path: str) -> Iterator[New]:
    if field in VALUES and value not in VALUES[field]:
        yield New(f"{field}={value}", path, is_unreadable=True)
    elif field == "Policy.encoder" and isinstance(value, list):
        yield New(f"{field}=a list", path, is_unreadable=True)


def without_new_fields(value: T) -> T:
    """Return a record in which each request and command has only the last release's fields."""
    kept: Any = value
    if isinstance(value, Request | Command):
        known, fields = FIELDS[type(value).__name__], type(value).model_fields
        defaults = {name: _default(field) for name, field in fields.items() if name not in known}
        kept = value.without_unknown().but(**defaults)
    elif isinstance(value, Carried):
        kept = value.but(**{name: without_new_fields(item) for name, item in vars(value).items()})
    elif isinstance(value, list):
        kept = [without_new_fields(item) for item in value]
    return cast(T, kept)


def _default(field: FieldInfo) -> Any:
    return field.get_default(call_default_factory=True, validated_data={})


def feature_in(record: BaseModel) -> str | None:
    """Return the name of a new feature that the record uses, as a sentence would begin with it."""
    return next((new.feature[0].upper() + new.feature[1:] for new in new_in(record)), None)


def unreadable_in(decisions: Iterable[Decision]) -> str | None:
    """Return the name of anything in these decisions that the last release could not read."""
    for decision in decisions:
        stored = new_in_entry(decision.entry) if decision.entry else ()
        for new in (*new_in(decision.send), *stored):
            if new.is_unreadable:
                return new.what
    return None


def refusal(feature: str) -> str:
    """Return the sentences that say why a new feature cannot be used yet."""
    return (
        f"{feature} cannot be used while the upgrade from Shunter {NAME} is under way. "
        "Once no process of that version is left, run: shunter upgrade finish"
    )
