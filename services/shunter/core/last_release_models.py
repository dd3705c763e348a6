"""This module lists the models that the last release can read, with their fields and values.

A test compares it with that release's own code.
"""

_ACCESS = "api_key_env api_key_header headers"
_ENDPOINT = "url model api_key_env"
_FIELDS = {
    "Catalog": "schema_ intents fields agents tools sources policy",
    "Intent": """description title examples counter_examples keywords rules inputs before requires
        prefers risk permissions review plan""",
    "FieldSpec": "pattern ask source public sensitive",
    "Agent": """run llm http a2a description capabilities tools inputs permissions max_risk
        languages hands_off_to plans context_tokens timeout concurrency accepts validators quality
        cost share review""",
    "Capability": "tools required_tools inputs input_schema output_schema",
    "Llm": f"{_ACCESS} url model instructions max_turns parameters stream input_price output_price",
    "Http": f"{_ACCESS} url",
    "Remote": f"{_ACCESS} url card side_effect skills probes",
    "Tool": """run http mcp input_schema side_effect description timeout permissions approval
        reconcile deduplicates distinct_by once_per""",
    "HttpTool": f"{_ACCESS} url method",
    "Mcp": f"{_ACCESS} url command env secrets tool",
    "Plan": "steps planner",
    "PlanStep": """id intent capability text after for_each inputs facts when optional review replan
        final""",
    "Source": """topic text request_id session_id correlation_id language context where tenant
        permissions intent can_answer reply_to start""",
    "Policy": """encoder signals confidence high_risk_confidence margin high_risk_margin calibration
        judge unsure session max_questions max_handoffs retries backoff max_backoff max_crashes
        pickup lease budget plans context expiry stand_ins catch_all weights window circuit healthy
        retention validators on_denied on_review""",
    "Endpoint": _ENDPOINT,
    "ChatModel": _ENDPOINT,
    "Judge": f"{_ENDPOINT} timeout confidence",
    "Signals": "similarity keywords inputs",
    "Calibration": "encoder intents weights confidence high_risk_confidence",
    "Ceiling": "time attempts tokens cost",
    "Plans": "steps replans several_intents",
    "Context": "tokens summariser timeout",
    "Expiry": "question approval review",
    "Weights": "success optional load latency cost",
    "Circuit": "failures cooldown patience",
    "Healthy": """first_hop execution end_to_end no_evidence questions reroutes loops compression
        routing_time cost""",
    "Range": "min max",
    "Retention": "requests ids",
    "Request": """schema_ text request_id tenant session_id context permissions intent plan language
        can_answer constraints deadline budget parent parent_branch correlation_id source""",
    "Allowance": "time attempts tokens cost",
    "Command": """schema_ command request_id tenant wait_id by text agent intent fault happened
        effect correlation_id""",
    "Result": """schema_ id request_id tenant trace_id correlation_id source sequence final status
        reason detail continues intent path answer output stored degraded steps evidence effects
        waits""",
    "Wait": """wait_id kind reason detail question field options step tool arguments facts
        expires_at""",
    "Effect": "tool key status arguments result approved_by made_by step repeatable",
    "Evidence": "tool ok",
    "StepResult": "id status reason path tokens cost",
    "Event": """schema_ id type at service request_id tenant branch version cause catalog summary
        data seconds trace_id traceparent parent_span_id""",
    "DeadLetter": """schema_ id at service cause detail origin request_id tenant value size
        truncated""",
    "Origin": "topic partition offset timestamp",
    "Packet": """schema_ request_id branch version request language trace goal tentative turn
        history continues facts unresolved constraints permissions budget ancestors trail effects
        wait rulings plan assignment owner secrets""",
    "Trace": "trace_id span_id sampled state",
    "Fact": "value source agent at step",
    "Goal": """intent layer capability confidence scores secondary mentions doubtful agent sender
        reason since held_since""",
    "Turn": "text answer intent fields",
    "Continued": "request_id text",
    "Budget": "deadline attempts handoffs tokens cost",
    "Step": """agent intent capabilities why rung attempt standby worker ran report failure
        consulted""",
    "Ruling": "wait command at step",
    "Progress": "source steps planner parts considered replans",
    "Part": """step item branch status reason detail intent path answer output stored degraded
        rerouted evidence commands tokens cost""",
    "Assignment": "step text review final begun",
    "Report": "schema_ action calls facts cited compression seconds tokens cost",
    "Call": "tool arguments ok result omitted error kind replayed",
    "Compression": "budget before after summarised dropped model",
    "Answer": "type text output stored",
    "Handoff": "type to intent reason constraints unresolved",
    "Consult": "type asks",
    "Consultation": "to text facts",
    "Planned": "type plan",
    "Question": "type text",
    "Proposal": "type tool arguments to_caller",
    "Escalation": "type reason",
    "Failure": "type kind reason detail retry_after",
    "Verdict": "schema_ packet next failure cause",
    "Recover": "type",
    "Route": "type why delay",
    "Hold": "type wait",
    "Fork": "type source",
    "End": "type status reason detail",
    "Lookup": "schema_ request_id tenant agent branch",
    "Claim": """key tool agent branch arguments state holder doubted once result omitted approved_by
        made_by remote""",
    "RemoteTask": "side_effect number context_id task_id open question replies answered",
}
FIELDS = {model: frozenset(names.split()) for model, names in _FIELDS.items()}
"""The last release cannot read any other model. It ignores any other field, without a word."""

_VALUES = {
    "Event.type": """received routed started tool_called progressed reported validated fell_back
        delayed overdue looked_up planned forked joined compressed waited commanded settled
        marked""",
    "Result.status": "completed rejected failed cancelled needs_input needs_approval needs_review",
    "Wait.kind": "question approval review",
    "Effect.status": "done unknown",
    "Claim.state": "started done void unknown repeatable",
    "Branch.state": "queued running reported moving sleeping settling looking waiting joining done",
}
VALUES = {field: frozenset(values.split()) for field, values in _VALUES.items()}
"""For each field that has gained values, those that the last release can read."""

_TABLES = """version identity requests branches claims payloads outbox submissions quotas drains
    summaries events counts log heads cursors"""
TABLES = frozenset(_TABLES.split())
"""The tables that the last release uses, without `shunter_` before their names."""
