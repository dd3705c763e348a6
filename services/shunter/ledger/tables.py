"""The ledger's tables. A test fails when these and the migrations disagree.

Times are seconds since the epoch. Records are stored as the bytes that a topic would hold. `prefix`
is the topic prefix, which keeps deployments that share a database apart.
"""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

metadata = MetaData()

requests = Table(
    "shunter_requests",
    metadata,
    Column("key", Text, primary_key=True),  # a hash of the prefix and the next two
    Column("tenant", Text, nullable=False),
    Column("request_id", Text, nullable=False),
    Column("session", Text),  # a hash, like the key
    Column("turn", Integer, nullable=False),
    Column("fingerprint", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("claims", Integer, nullable=False),  # how many, which saves most requests a query
    Column("forks", Integer, nullable=False, server_default="0"),  # how many branches it opened
    Column("result", LargeBinary),
    Column("changed_at", Double, nullable=False),  # of a tombstone, when it may go
    Index("shunter_requests_session", "session", "turn"),
    Index("shunter_requests_changed", "state", "changed_at"),
)

branches = Table(
    "shunter_branches",
    metadata,
    Column("request", Text, primary_key=True),
    Column("branch", Text, primary_key=True),
    Column("prefix", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("state", Text, nullable=False),
    Column("record", LargeBinary, nullable=False),
    Column("since", Double, nullable=False),
    Column("due", Double),
    Index("shunter_branches_due", "due"),
)

claims = Table(
    "shunter_claims",
    metadata,
    Column("request", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("position", Integer, nullable=False),
    Column("once", Text),
    Column("claim", LargeBinary, nullable=False),
    Column("state", Text, nullable=False, server_default="done"),
    Index("shunter_claims_once", "once", unique=True),
    Index("shunter_claims_state", "state"),
)

# Values too large to travel in a packet, which refers to them by key.
payloads = Table(
    "shunter_payloads",
    metadata,
    Column("request", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("value", LargeBinary, nullable=False),
)

# What advances are to publish. It has its own table because the next advance may come before the
# broker has acknowledged all of the last one's records.
outbox = Table(
    "shunter_outbox",
    metadata,
    Column("id", Text, primary_key=True),
    Column("prefix", Text, nullable=False),
    Column("messages", LargeBinary, nullable=False),
    Column("due", Double, nullable=False),
)

# Row 1 names this database to processes that must all be using it. Row 2 holds the seal's key.
identity = Table(
    "shunter_identity",
    metadata,
    Column("row", Integer, primary_key=True, autoincrement=False),
    Column("name", Text, nullable=False),
)

# Requests that a gateway has taken, so that every replica knows of one that no router has yet.
submissions = Table(
    "shunter_submissions",
    metadata,
    Column("request", Text, primary_key=True),  # as `requests.key`
    Column("content", Text, nullable=False),  # a hash of what the caller sent
    Column("owner", Text, nullable=False),  # a hash of the fields that the credential binds
    Column("sent", Boolean, nullable=False),  # whether the broker has it
    Column("at", Double, nullable=False),
    Index("shunter_submissions_at", "at"),
)

# How many requests each tenant has submitted on its latest day.
quotas = Table(
    "shunter_quotas",
    metadata,
    Column("tenant", Text, primary_key=True),  # a hash, with the prefix
    Column("day", Integer, nullable=False),
    Column("used", Integer, nullable=False),
)

# Agents that an operator has drained.
drains = Table(
    "shunter_drains",
    metadata,
    Column("prefix", Text, primary_key=True),
    Column("agent", Text, primary_key=True),
    Column("by", Text, nullable=False),
    Column("at", Double, nullable=False),
)

# The event index, which can be rebuilt from the topic. First, a summary of each request.
UNUSUAL = text("status <> 'completed'")
_IN_SESSION = text("session_id IS NOT NULL")
summaries = Table(
    "shunter_summaries",
    metadata,
    Column("prefix", Text, primary_key=True),
    Column("request_id", Text, primary_key=True),
    Column("tenant", Text, primary_key=True),
    Column("trace_id", Text, nullable=False),
    Column("session_id", Text),
    Column("text", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("reason", Text),
    Column("intent", Text),
    Column("agents", Text, nullable=False),  # with a space before and after each
    Column("began", Double, nullable=False),
    Column("changed", Double, nullable=False),
    Column("branches", LargeBinary, nullable=False),
    Column("seen", LargeBinary, nullable=False),  # eight bytes for each event, to know a repeat
    Index("shunter_summaries_changed", "prefix", "changed"),
    Index("shunter_summaries_trace", "trace_id"),
    Index(
        "shunter_summaries_session",
        "session_id",
        "changed",
        sqlite_where=_IN_SESSION,
        postgresql_where=_IN_SESSION,
    ),
    Index(
        "shunter_summaries_unusual",
        "prefix",
        "changed",
        sqlite_where=UNUSUAL,
        postgresql_where=UNUSUAL,
    ),
)

# A row holds all of one request's events that came in one batch, a line each.
events = Table(
    "shunter_events",
    metadata,
    Column("prefix", Text, primary_key=True),
    Column("request_id", Text, primary_key=True),
    Column("tenant", Text, primary_key=True),
    Column("last", Integer, primary_key=True, autoincrement=False),  # the last line's position
    Column("lines", LargeBinary, nullable=False),
)

# Sums over a minute or an hour. An empty tenant or agent stands for all of them.
counts = Table(
    "shunter_counts",
    metadata,
    Column("prefix", Text, primary_key=True),
    Column("tenant", Text, primary_key=True),
    Column("width", Integer, primary_key=True, autoincrement=False),
    Column("start", BigInteger, primary_key=True, autoincrement=False),
    Column("agent", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("amount", Double, nullable=False),
    sqlite_with_rowid=False,
)

# The embedded bus: its records, the offset that the next one gets, and each group's position.
log = Table(
    "shunter_log",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    Column("at", BigInteger, nullable=False),  # milliseconds
    Column("key", Text),
    Column("value", LargeBinary),
    Column("traceparent", Text),
)

heads = Table(
    "shunter_heads",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("next", BigInteger, nullable=False),
)

cursors = Table(
    "shunter_cursors",
    metadata,
    Column("name", Text, primary_key=True),
    Column("topic", Text, primary_key=True),
    Column("next", BigInteger, nullable=False),
    Column("strikes", Integer, nullable=False),
)
