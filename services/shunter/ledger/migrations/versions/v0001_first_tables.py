"""Requests, branches, claims, the outbox, the event index and the embedded bus."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text, text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "shunter_requests",
        Column("key", Text, primary_key=True),
        Column("tenant", Text, nullable=False),
        Column("request_id", Text, nullable=False),
        Column("session", Text),
        Column("turn", Integer, nullable=False),
        Column("fingerprint", Text, nullable=False),
        Column("state", Text, nullable=False),
        Column("claims", Integer, nullable=False),
        Column("forks", Integer, nullable=False, server_default="0"),
        Column("result", LargeBinary),
        Column("changed_at", Double, nullable=False),
    )
    op.create_index("shunter_requests_session", "shunter_requests", ["session", "turn"])
    op.create_index("shunter_requests_changed", "shunter_requests", ["state", "changed_at"])
    op.create_table(
        "shunter_branches",
        Column("request", Text, primary_key=True),
        Column("branch", Text, primary_key=True),
        Column("prefix", Text, nullable=False),
        Column("version", Integer, nullable=False),
        Column("state", Text, nullable=False),
        Column("record", LargeBinary, nullable=False),
        Column("since", Double, nullable=False),
        Column("due", Double),
    )
    op.create_index("shunter_branches_due", "shunter_branches", ["due"])
    op.create_table(
        "shunter_claims",
        Column("request", Text, primary_key=True),
        Column("key", Text, primary_key=True),
        Column("position", Integer, nullable=False),
        Column("once", Text),
        Column("claim", LargeBinary, nullable=False),
        Column("state", Text, nullable=False, server_default="done"),
    )
    op.create_index("shunter_claims_state", "shunter_claims", ["state"])
    op.create_index("shunter_claims_once", "shunter_claims", ["once"], unique=True)
    op.create_table(
        "shunter_payloads",
        Column("request", Text, primary_key=True),
        Column("key", Text, primary_key=True),
        Column("value", LargeBinary, nullable=False),
    )
    op.create_table(
        "shunter_outbox",
        Column("id", Text, primary_key=True),
        Column("prefix", Text, nullable=False),
        Column("messages", LargeBinary, nullable=False),
        Column("due", Double, nullable=False),
    )
    if op.get_bind().dialect.name == "postgresql":  # its rows do not live to repay compression
        op.execute("ALTER TABLE shunter_outbox ALTER messages SET STORAGE EXTERNAL")
    op.create_table(
        "shunter_identity",
        Column("row", Integer, primary_key=True, autoincrement=False),
        Column("name", Text, nullable=False),
    )
    op.create_table(
        "shunter_submissions",
        Column("request", Text, primary_key=True),
        Column("content", Text, nullable=False),
        Column("owner", Text, nullable=False),
        Column("sent", Boolean, nullable=False),
        Column("at", Double, nullable=False),
    )
    op.create_index("shunter_submissions_at", "shunter_submissions", ["at"])
    op.create_table(
        "shunter_quotas",
        Column("tenant", Text, primary_key=True),
        Column("day", Integer, nullable=False),
        Column("used", Integer, nullable=False),
    )
    op.create_table(
        "shunter_drains",
        Column("prefix", Text, primary_key=True),
        Column("agent", Text, primary_key=True),
        Column("by", Text, nullable=False),
        Column("at", Double, nullable=False),
    )
    op.create_table(
        "shunter_summaries",
        Column("prefix", Text, primary_key=True),
        Column("request_id", Text, primary_key=True),
        Column("tenant", Text, primary_key=True),
        Column("trace_id", Text, nullable=False),
        Column("session_id", Text),
        Column("text", Text, nullable=False),
        Column("status", Text, nullable=False),
        Column("reason", Text),
        Column("intent", Text),
        Column("agents", Text, nullable=False),
        Column("began", Double, nullable=False),
        Column("changed", Double, nullable=False),
        Column("branches", LargeBinary, nullable=False),
        Column("seen", LargeBinary, nullable=False),
    )
    op.create_index("shunter_summaries_changed", "shunter_summaries", ["prefix", "changed"])
    op.create_index("shunter_summaries_trace", "shunter_summaries", ["trace_id"])
    for name, columns, rows in (
        ("session", ["session_id", "changed"], text("session_id IS NOT NULL")),
        ("unusual", ["prefix", "changed"], text("status <> 'completed'")),
    ):
        op.create_index(
            f"shunter_summaries_{name}",
            "shunter_summaries",
            columns,
            sqlite_where=rows,
            postgresql_where=rows,
        )
    op.create_table(
        "shunter_events",
        Column("prefix", Text, primary_key=True),
        Column("request_id", Text, primary_key=True),
        Column("tenant", Text, primary_key=True),
        Column("last", Integer, primary_key=True, autoincrement=False),
        Column("lines", LargeBinary, nullable=False),
    )
    op.create_table(
        "shunter_counts",
        Column("prefix", Text, primary_key=True),
        Column("tenant", Text, primary_key=True),
        Column("width", Integer, primary_key=True, autoincrement=False),
        Column("start", BigInteger, primary_key=True, autoincrement=False),
        Column("agent", Text, primary_key=True),
        Column("name", Text, primary_key=True),
        Column("amount", Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "shunter_log",
        Column("topic", Text, primary_key=True),
        Column("position", BigInteger, primary_key=True),
        Column("at", BigInteger, nullable=False),
        Column("key", Text),
        Column("value", LargeBinary),
        Column("traceparent", Text),
    )
    op.create_table(
        "shunter_heads",
        Column("topic", Text, primary_key=True),
        Column("next", BigInteger, nullable=False),
    )
    op.create_table(
        "shunter_cursors",
        Column("name", Text, primary_key=True),
        Column("topic", Text, primary_key=True),
        Column("next", BigInteger, nullable=False),
        Column("strikes", Integer, nullable=False),
    )
