"""Requests, branches, claims, the outbox and the embedded bus."""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, Text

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
    )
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
    op.create_table(
        "shunter_identity",
        Column("row", Integer, primary_key=True, autoincrement=False),
        Column("name", Text, nullable=False),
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
