"""This migration adds the tables, columns and indexes of version 0.2.0. It removes nothing."""

from alembic import op
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Integer,
    LargeBinary,
    Text,
    text,
)

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _add_signals()
    _add_checkpoints()
    _add_catalogs()
    _add_outages()
    _add_files()
    _add_searches()
    _add_held_tasks()
    _add_later_turns()
    _add_keys()
    _add_once_keys()
    _add_index_pairing()
    _add_history()
    op.create_table(
        "shunter_sign_ins",
        Column("ticket", Text, primary_key=True),
        Column("caller", Text, nullable=False),
        Column("signature", Text, nullable=False),
        Column("at", Double, nullable=False),
    )
    op.create_index("shunter_sign_ins_caller", "shunter_sign_ins", ["caller", "at"])
    op.create_index("shunter_sign_ins_at", "shunter_sign_ins", ["at"])
    op.create_table(
        "shunter_replays",
        Column("prefix", Text, primary_key=True),
        Column("letter", Text, primary_key=True),
        Column("at", Double, primary_key=True),
        Column("by", Text, nullable=False),
    )
    op.create_table(
        "shunter_tool_permits",
        Column("tool", Text, primary_key=True),
        Column("state", LargeBinary, nullable=False),
    )
    op.create_table(
        "shunter_tenants_open",
        Column("tenant", Text, primary_key=True),
        Column("at_most", BigInteger, nullable=False),
        Column("counted", Double, nullable=False),
    )
    op.create_table(
        "shunter_tenant_spending",
        Column("budget", Text, primary_key=True),
        Column("start", Double, nullable=False),
        Column("tokens", Double, nullable=False),
        Column("cost", Double, nullable=False),
    )
    is_open = text("state IN ('open', 'closing')")
    op.create_index(
        "shunter_requests_open",
        "shunter_requests",
        ["tenant"],
        sqlite_where=is_open,
        postgresql_where=is_open,
    )
    op.add_column("shunter_summaries", Column("counted", LargeBinary))
    op.create_table(
        "shunter_usage",
        Column("prefix", Text, primary_key=True),
        Column("grain", Integer, primary_key=True, autoincrement=False),
        Column("start", BigInteger, primary_key=True, autoincrement=False),
        Column("tenant", Text, primary_key=True),
        Column("agent", Text, primary_key=True),
        Column("model", Text, primary_key=True),
        Column("requests", Double, nullable=False),
        Column("tokens", Double, nullable=False),
        Column("cost", Double, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "shunter_purged_events",
        Column("request", Text, primary_key=True),
        Column("prefix", Text, nullable=False),
        Column("seen", LargeBinary, nullable=False),
        Column("changed", Double, nullable=False),
        Column("counted", LargeBinary),
    )
    op.create_index("shunter_purged_events_changed", "shunter_purged_events", ["prefix", "changed"])


def _add_files() -> None:
    op.create_table(
        "shunter_files",
        Column("request", Text, primary_key=True),
        Column("name", Text, primary_key=True),
        Column("prefix", Text, nullable=False),
        Column("stored", Text, nullable=False),
        Column("size", Integer, nullable=False),
        Column("kept", Boolean, nullable=False),
        Column("at", Double, nullable=False),
    )
    op.create_index("shunter_files_name", "shunter_files", ["name"])
    op.create_index("shunter_files_at", "shunter_files", ["prefix", "at"])
    op.create_table(
        "shunter_file_contents",
        Column("name", Text, primary_key=True),
        Column("data", LargeBinary, nullable=False),
    )


def _add_keys() -> None:
    op.create_table(
        "shunter_keys",
        Column("id", Text, primary_key=True),
        Column("since", Double, nullable=False),
        Column("until", Double),
        Column("retired", Boolean, nullable=False),
    )


def _add_searches() -> None:
    op.add_column("shunter_summaries", Column("failed_agents", Text))
    op.add_column("shunter_summaries", Column("degraded", Boolean))
    for name, condition in (
        ("troubled", "(failed_agents IS NOT NULL OR degraded IS NOT NULL)"),
        ("waiting", "status IN ('needs_input', 'needs_approval', 'needs_review')"),
    ):
        op.create_index(
            f"shunter_summaries_{name}",
            "shunter_summaries",
            ["prefix", "changed"],
            sqlite_where=text(condition),
            postgresql_where=text(condition),
        )


def _add_later_turns() -> None:
    op.add_column("shunter_requests", Column("later", LargeBinary))
    where = text("state = 'open' AND session IS NOT NULL")
    op.create_index(
        "shunter_requests_open_turns",
        "shunter_requests",
        ["session", "turn"],
        sqlite_where=where,
        postgresql_where=where,
    )


def _add_once_keys() -> None:
    op.create_table(
        "shunter_once_keys",
        Column("key", Text, primary_key=True),
        Column("prefix", Text, nullable=False),
        Column("undoes", Boolean, nullable=False),
        Column("owners", Text),
        Column("claim", LargeBinary),
    )


def _add_index_pairing() -> None:
    op.create_table(
        "shunter_index_pairing",
        Column("row", Integer, primary_key=True, autoincrement=False),
        Column("is_index", Boolean, nullable=False),
        Column("ledger", Text, nullable=False),
        Column("database", Text),
        Column("moving", Boolean, nullable=False),
    )
    op.create_table(
        "shunter_index_removals",
        Column("id", Text, primary_key=True),
        Column("prefix", Text, nullable=False),
        Column("until", Double, nullable=False),
        Column("requests", LargeBinary, nullable=False),
    )


def _add_history() -> None:
    op.create_table(
        "shunter_history",
        Column("request", Text, primary_key=True),
        Column("period", BigInteger, primary_key=True, autoincrement=False),
        Column("prefix", Text, nullable=False),
        *(Column(name, LargeBinary, nullable=False) for name in ("record", "result")),
    )


def _add_outages() -> None:
    op.add_column("shunter_branches", Column("outage", Text))
    op.add_column("shunter_branches", Column("ready", Double))
    where = text("outage IS NOT NULL")
    op.create_index(
        "shunter_branches_outage",
        "shunter_branches",
        ["prefix", "outage", "ready"],
        sqlite_where=where,
        postgresql_where=where,
    )


def _add_signals() -> None:
    op.add_column("shunter_branches", Column("awaits", Text))
    op.create_table(
        "shunter_signals",
        Column("key", Text, primary_key=True),
        Column("prefix", Text, nullable=False),
        Column("tenant", Text, nullable=False),
        Column("address", Text),
        Column("position", BigInteger, nullable=False),
        Column("content", Text, nullable=False),
        Column("signal", LargeBinary),
        Column("expires", Double, nullable=False),
    )
    for table, name, columns, condition in (
        ("shunter_branches", "awaits", ["awaits"], "awaits IS NOT NULL"),
        ("shunter_branches", "waiting", ["since"], "state = 'waiting'"),
        ("shunter_signals", "address", ["address", "position"], "address IS NOT NULL"),
        ("shunter_signals", "unclaimed", ["tenant", "expires"], "address IS NOT NULL"),
        ("shunter_signals", "ids", ["expires"], "address IS NULL"),
    ):
        where = text(condition)
        op.create_index(
            f"{table}_{name}", table, columns, sqlite_where=where, postgresql_where=where
        )


def _add_catalogs() -> None:
    op.create_table(
        "shunter_catalogs",
        Column("prefix", Text, primary_key=True),
        Column("number", Integer, primary_key=True, autoincrement=False),
        Column("version", Text, nullable=False),
        Column("catalog", LargeBinary, nullable=False),
        Column("by", Text),
        Column("at", Double),
        Column("published", Boolean, nullable=False),
    )


def _add_checkpoints() -> None:
    revision = Column("revision", BigInteger, nullable=False, server_default="0")
    op.add_column("shunter_requests", revision)
    op.create_table(
        "shunter_checkpoints",
        Column("prefix", Text, primary_key=True),
        Column("epoch", Integer, nullable=False),
        Column("incarnation", Text, nullable=False),
        Column("offsets", LargeBinary, nullable=False),
        Column("behind", Boolean, nullable=False),
        Column("was_empty", Boolean, nullable=False),
    )


def _add_held_tasks() -> None:
    for name, kind in {"agent": Text, "priority": Integer, "tenant": Text}.items():
        op.add_column("shunter_branches", Column(name, kind))
    op.add_column("shunter_branches", Column("place", BigInteger))
    held = text("state = 'sleeping' AND agent IS NOT NULL")
    op.create_index(
        "shunter_branches_held",
        "shunter_branches",
        ["prefix", "agent", "priority", "tenant", "since", "place"],
        sqlite_where=held,
        postgresql_where=held,
    )
    op.create_table(
        "shunter_rates",
        Column("key", Text, primary_key=True),
        Column("used", Double, nullable=False),
    )
