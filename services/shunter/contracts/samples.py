"""One example of each record, which the export freezes the first time that it sees a version."""

from datetime import UTC, datetime, timedelta

from shunter.contracts.base import Record
from shunter.contracts.catalog import Catalog
from shunter.contracts.command import Command
from shunter.contracts.dead_letter import DeadLetter, Origin
from shunter.contracts.event import Event
from shunter.contracts.heartbeat import Heartbeat, Load, Tally
from shunter.contracts.packet import Budget, Fact, Goal, Packet, Step, Trace
from shunter.contracts.report import Call, Proposal, Report
from shunter.contracts.request import Request
from shunter.contracts.result import Evidence, Result, Wait
from shunter.contracts.verdict import Hold, Lookup, Verdict


def samples() -> list[Record]:
    """They follow one refund as far as its approval."""
    at = datetime(2026, 1, 5, 9, tzinfo=UTC)
    trace = Trace(trace_id="5f1c0a7e9d3b4c62a8e07b19d4f6c2a3", span_id="7be2c41d09a5f386")
    request = Request(
        request_id="r-1",
        text="Refund order O1001",
        session_id="s-9",
        tenant="acme",
        context={"customer_id": "c-7"},
        permissions=["refunds:write"],
        intent="refund",
    )
    arguments = {"order_id": "O1001", "amount": 35}
    report = Report(
        action=Proposal(tool="pay", arguments=arguments),
        calls=[Call(tool="orders", arguments={"order_id": "O1001"}, ok=True, result={"price": 35})],
        seconds=0.4,
    )
    packet = Packet(
        request_id="r-1",
        version=3,
        request=request,
        language="en",
        trace=trace,
        goal=Goal(intent="refund", layer="caller"),
        facts={"order_id": Fact(value="O1001", source="text", at=at)},
        permissions=request.permissions,
        budget=Budget(
            deadline=at + timedelta(days=1), attempts=19, handoffs=5, tokens=1000000, cost=1000
        ),
        trail=[
            Step(agent="refunds", intent="refund", capabilities=["refund"], ran=True, report=report)
        ],
    )
    wait = Wait(kind="approval", reason="approval_required", tool="pay", arguments=arguments)
    event = Event(
        id="0c9d52e7a1b84f36c5e2907d1ab3f648",
        type="validated",
        at=at,
        service="validator",
        request_id="r-1",
        tenant="acme",
        branch="main",
        version=3,
        catalog="3fa1c07be295",
        summary="accepted the proposal of refunds",
        data={"outcome": "accepted", "agent": "refunds", "attempt": 1},
        trace_id=trace.trace_id,
        traceparent=trace.parent("0c9d52e7a1b84f36"),
        parent_span_id=trace.span_id,
    )
    result = Result(
        id="b7e41f09c3d25a86e1f0748c92ad3b65",
        request_id="r-1",
        tenant="acme",
        trace_id=trace.trace_id,
        sequence=1,
        final=False,
        status="needs_approval",
        reason="approval_required",
        intent="refund",
        path=["refunds"],
        answer="This needs approval first.",
        evidence=[Evidence(tool="orders", ok=True)],
        waits=[wait.but(wait_id="w-41c7e09b2d", expires_at=at + timedelta(days=3))],
    )
    catalog = {
        "intents": {"refund": {"examples": ["I want my money back", "我要退款"], "risk": "high"}},
        "agents": {"refunds": {"capabilities": ["refund"], "max_risk": "high", "tools": ["pay"]}},
        "tools": {"pay": {"run": "desk:pay", "side_effect": True, "approval": True}},
    }
    return [
        request,
        packet,
        report,
        Verdict(packet=packet, next=Hold(wait=wait), cause=event.id),
        event,
        result,
        Command(
            command="approve",
            request_id="r-1",
            tenant="acme",
            wait_id="w-41c7e09b2d",
            by="duty-manager",
        ),
        Lookup(request_id="r-1", tenant="acme", agent="refunds"),
        DeadLetter(
            id="e28b6a40f7c1d953b0a4e67c15f8d239",
            at=at,
            service="router",
            cause="invalid",
            detail="text: Field required",
            origin=Origin(
                topic="shunter.requests", partition=2, offset=41, timestamp=1767603600000
            ),
            value="e30=",
            size=2,
        ),
        Heartbeat(
            process="worker-1-17-1",
            at=at,
            roles=["worker", "validator"],
            agents={"refunds": Load(running=3, capacity=100)},
            tallies={"agent:refunds:refund": Tally(good=40, bad=1, seconds=16.2, last_up=at)},
        ),
        Catalog.model_validate(catalog),
    ]
