"""This module defines the ledger's tables. A test fails if they and the migrations disagree.

Times are seconds since the epoch. Records are stored as the bytes that a topic would hold, or once
they are history, compressed. `prefix` is the topic prefix, which keeps deployments that share a
database apart. A column that can
hold callers' data or a secret has one of the types in `encrypted_types.py`.
"""

from sqlalchemy import Column, Index, MetaData, Table, TextClause, text
from sqlalchemy.types import BigInteger, Boolean, Double, Integer, LargeBinary, String, Text

from shunter.ledger.compression import MaybeCompressed
from shunter.ledger.encrypted_types import EncryptedBytes, EncryptedText

metadata = MetaData()


def _partial_index(name: str, *columns: str, where: TextClause) -> Index:
    return Index(name, *columns, sqlite_where=where, postgresql_where=where)


OPEN = text("state IN ('open', 'closing')")
OPEN_TURN = text("state = 'open' AND session IS NOT NULL")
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
    Column("result", MaybeCompressed),
    Column("changed_at", Double, nullable=False),  # for a tombstone, when it may be deleted
    Column("revision", BigInteger, nullable=False, server_default="0"),  # see `snapshots.py`
    Column("later", EncryptedBytes),  # see `core/later_turns.py`
    Index("shunter_requests_session", "session", "turn"),
    _partial_index("shunter_requests_open_turns", "session", "turn", where=OPEN_TURN),
    Index("shunter_requests_changed", "state", "changed_at"),
    _partial_index("shunter_requests_open", "tenant", where=OPEN),
)

WAITING = text("shunter_branches.state = 'waiting'")
"""A query says this word for word, so that the index serves it, and no pending branch is read."""
_HELD = "state = 'sleeping' AND agent IS NOT NULL"
HELD = text(f"shunter_branches.{_HELD}")
branches = Table(
    "shunter_branches",
    metadata,
    Column("request", Text, primary_key=True),
    Column("branch", Text, primary_key=True),
    Column("prefix", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("state", Text, nullable=False),
    Column("record", MaybeCompressed, nullable=False),
    Column("since", Double, nullable=False),
    Column("due", Double),
    Column("awaits", Text),  # a hash of the address of the signal that it waits for
    Column("outage", Text),  # names the agents that it waits for: see `outage_queues.py`
    Column("ready", Double),  # when it may go on, if they are back
    Column("agent", Text),  # This and the next three are set only for a task that is held.
    Column("priority", Integer),
    Column("tenant", Text),
    Column("place", BigInteger),
    Index("shunter_branches_due", "due"),
    _partial_index("shunter_branches_waiting", "since", where=text("state = 'waiting'")),
    _partial_index(
        "shunter_branches_outage", "prefix", "outage", "ready", where=text("outage IS NOT NULL")
    ),
    _partial_index("shunter_branches_awaits", "awaits", where=text("awaits IS NOT NULL")),
    _partial_index(
        "shunter_branches_held",
        *("prefix", "agent", "priority", "tenant", "since", "place"),
        where=text(_HELD),
    ),
)

# This holds finished requests' packets and results. All its rows are in partitions: `history.py`.
history = Table(
    "shunter_history",
    metadata,
    Column("request", Text, primary_key=True),
    Column("period", BigInteger, primary_key=True, autoincrement=False),  # when that ends
    Column("prefix", Text, nullable=False),
    Column("record", MaybeCompressed, nullable=False),
    Column("result", MaybeCompressed, nullable=False),
)

# This holds when a task last started under the `rate` of an agent or a tenant. It is safe to lose.
rates = Table(
    "shunter_rates",
    metadata,
    Column("key", Text, primary_key=True),  # a hash, with the prefix
    Column("used", Double, nullable=False),
)

# This holds each signal's id. Until a signal is consumed or expires, it has an address and a value.
_UNCLAIMED = text("address IS NOT NULL")
signals = Table(
    "shunter_signals",
    metadata,
    Column("key", Text, primary_key=True),  # a hash of its address and its id
    Column("prefix", Text, nullable=False),
    Column("tenant", Text, nullable=False),  # a hash, with the prefix
    Column("address", Text),  # as `branches.awaits`
    Column("position", BigInteger, nullable=False),  # rises among those at one address
    Column("content", Text, nullable=False),  # a hash of its data
    Column("signal", EncryptedBytes),
    Column("expires", Double, nullable=False),  # or when it was consumed
    _partial_index("shunter_signals_address", "address", "position", where=_UNCLAIMED),
    _partial_index("shunter_signals_unclaimed", "tenant", "expires", where=_UNCLAIMED),
    _partial_index("shunter_signals_ids", "expires", where=text("address IS NULL")),
)

claims = Table(
    "shunter_claims",
    metadata,
    Column("request", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("position", Integer, nullable=False),
    Column("once", Text),
    Column("claim", EncryptedBytes, nullable=False),
    Column("state", Text, nullable=False, server_default="done"),
    Index("shunter_claims_once", "once", unique=True),
    Index("shunter_claims_state", "state"),
)

# This holds each `once_per` side effect whose request is gone. See `once_keys.py`.
once_keys = Table(
    "shunter_once_keys",
    metadata,
    Column("key", Text, primary_key=True),  # a keyed hash of what was `claims.once`
    Column("prefix", Text, nullable=False),
    Column("undoes", Boolean, nullable=False),  # whether it took another effect back
    Column("owners", Text),  # This and the next are null once it has been erased.
    Column("claim", EncryptedBytes),
)

# This holds values that are too large for a packet, which refers to them by key.
payloads = Table(
    "shunter_payloads",
    metadata,
    Column("request", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("value", EncryptedBytes, nullable=False),
)

# This says which files each request has. See `files.py`.
files = Table(
    "shunter_files",
    metadata,
    Column("request", Text, primary_key=True),
    Column("name", Text, primary_key=True),  # of the bytes, in the next table or in a bucket
    Column("prefix", Text, nullable=False),
    Column("stored", Text, nullable=False),  # their SHA-256
    Column("size", Integer, nullable=False),
    Column("kept", Boolean, nullable=False),
    Column("at", Double, nullable=False),  # when it was last sent
    Index("shunter_files_name", "name"),
    Index("shunter_files_at", "prefix", "at"),
)

file_contents = Table(
    "shunter_file_contents",
    metadata,
    Column("name", Text, primary_key=True),
    Column("data", EncryptedBytes, nullable=False),
)

# This holds the records that decisions have yet to publish. It is a table of its own, because a
# branch's next decision may come before the bus has acknowledged all of the last one's records.
outbox = Table(
    "shunter_outbox",
    metadata,
    Column("id", Text, primary_key=True),
    Column("prefix", Text, nullable=False),
    Column("messages", EncryptedBytes, nullable=False),
    Column("due", Double, nullable=False),
)

# Its one row names the oldest code that may use the ledger. See `revisions.py`.
oldest_code = Table(
    "shunter_version", metadata, Column("version_num", String(32), primary_key=True)
)

# Row 1 names this database, so that processes can check that they all use the same one. Row 2 holds
# the key that signs internal records, and row 3 that of `hash_key.py`. Row 4 holds a time that
# `lasting_claims.py` waits for.
identity = Table(
    "shunter_identity",
    metadata,
    Column("row", Integer, primary_key=True, autoincrement=False),
    Column("name", EncryptedText, nullable=False),
)

# This lists the encryption keys that have been used. It holds none of them. See `key_rows.py`.
keys = Table(
    "shunter_keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("since", Double, nullable=False),
    Column("until", Double),
    Column("retired", Boolean, nullable=False),
)

# This says how far the ledger has been checked against the journal. See `checkpoint.py`.
checkpoints = Table(
    "shunter_checkpoints",
    metadata,
    Column("prefix", Text, primary_key=True),
    Column("epoch", Integer, nullable=False),
    Column("incarnation", Text, nullable=False),
    Column("offsets", LargeBinary, nullable=False),
    Column("behind", Boolean, nullable=False),
    Column("was_empty", Boolean, nullable=False),
)

# This holds the requests that a gateway has taken, so that all replicas know one before the router.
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

# This counts how many requests each tenant has submitted on its latest day.
quotas = Table(
    "shunter_quotas",
    metadata,
    Column("tenant", Text, primary_key=True),  # a hash, with the prefix
    Column("day", Integer, nullable=False),
    Column("used", Integer, nullable=False),
)

# These two hold where each tenant stands against `policy.tenants`. See `tenant_standings.py`.
tenants_open = Table(
    "shunter_tenants_open",
    metadata,
    Column("tenant", Text, primary_key=True),  # a hash, with the prefix
    Column("at_most", BigInteger, nullable=False),
    Column("counted", Double, nullable=False),  # when that was last the true number
)

tenant_spending = Table(
    "shunter_tenant_spending",
    metadata,
    Column("budget", Text, primary_key=True),  # a hash of the prefix, the tenant and `per`
    Column("start", Double, nullable=False),  # of its latest period
    Column("tokens", Double, nullable=False),
    Column("cost", Double, nullable=False),
)

# This holds the browsers that are signed in to a gateway. Signing out removes the row.
sign_ins = Table(
    "shunter_sign_ins",
    metadata,
    Column("ticket", Text, primary_key=True),  # a hash of the cookie, with the prefix
    Column("caller", Text, nullable=False),  # a hash of the tenant and name, with the prefix
    Column("signature", EncryptedText, nullable=False),  # what the cookie lacks of the token
    Column("at", Double, nullable=False),
    Index("shunter_sign_ins_caller", "caller", "at"),
    Index("shunter_sign_ins_at", "at"),
)

# This holds what workers share about a tool that has limits. See `worker/tool_permits.py`.
tool_permits = Table(
    "shunter_tool_permits",
    metadata,
    Column("tool", Text, primary_key=True),  # a hash, with the prefix
    Column("state", LargeBinary, nullable=False),
)

# This holds the latest catalogs that were put in force. See `catalog_history.py`.
catalogs = Table(
    "shunter_catalogs",
    metadata,
    Column("prefix", Text, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("version", Text, nullable=False),
    Column("catalog", LargeBinary, nullable=False),
    Column("by", Text),
    Column("at", Double),
    Column("published", Boolean, nullable=False),
)

# This holds the agents that an operator has drained.
drains = Table(
    "shunter_drains",
    metadata,
    Column("prefix", Text, primary_key=True),
    Column("agent", Text, primary_key=True),
    Column("by", Text, nullable=False),
    Column("at", Double, nullable=False),
)

# This holds who has replayed which dead letter, and when.
replays = Table(
    "shunter_replays",
    metadata,
    Column("prefix", Text, primary_key=True),
    Column("letter", Text, primary_key=True),
    Column("at", Double, primary_key=True),
    Column("by", Text, nullable=False),
)

# The next five tables are the event index, which can be rebuilt from the `events` topic. The first
# holds a summary of each request.
UNUSUAL = text("status <> 'completed'")
TROUBLED = text("(failed_agents IS NOT NULL OR degraded IS NOT NULL)")
FOR_A_PERSON = text("status IN ('needs_input', 'needs_approval', 'needs_review')")
_IN_SESSION = text("session_id IS NOT NULL")
summaries = Table(
    "shunter_summaries",
    metadata,
    Column("prefix", Text, primary_key=True),
    Column("request_id", Text, primary_key=True),
    Column("tenant", Text, primary_key=True),
    Column("trace_id", Text, nullable=False),
    Column("session_id", Text),
    Column("text", EncryptedText, nullable=False),
    Column("status", Text, nullable=False),
    Column("reason", Text),
    Column("intent", Text),
    Column("agents", Text, nullable=False),  # with a space before and after each
    Column("failed_agents", Text),  # in the same form, or null if there are none
    Column("degraded", Boolean),  # true or null
    Column("began", Double, nullable=False),
    Column("changed", Double, nullable=False),
    Column("branches", LargeBinary, nullable=False),
    Column("seen", LargeBinary, nullable=False),  # eight bytes for each event, to know a repeat
    Column("counted", LargeBinary),  # marks the groups of `usage` that have counted the request
    Index("shunter_summaries_changed", "prefix", "changed"),
    Index("shunter_summaries_trace", "trace_id"),
    _partial_index("shunter_summaries_session", "session_id", "changed", where=_IN_SESSION),
    _partial_index("shunter_summaries_unusual", "prefix", "changed", where=UNUSUAL),
    _partial_index("shunter_summaries_waiting", "prefix", "changed", where=FOR_A_PERSON),
    _partial_index("shunter_summaries_troubled", "prefix", "changed", where=TROUBLED),
)

# A row holds all of one request's events that came in one batch, a line each.
events = Table(
    "shunter_events",
    metadata,
    Column("prefix", Text, primary_key=True),
    Column("request_id", Text, primary_key=True),
    Column("tenant", Text, primary_key=True),
    Column("last", Integer, primary_key=True, autoincrement=False),  # the last line's position
    Column("lines", MaybeCompressed, nullable=False),
)

# This holds sums over a minute or an hour. An empty tenant or agent stands for all of them.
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

# This holds what was used in an hour. `index/usage.py` explains the grain.
usage = Table(
    "shunter_usage",
    metadata,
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

# The sums and the topic's events can outlive a request. For as long as the sums are kept, this
# remembers which events of a purged request they include, so that none is added a second time.
# An event that is no newer than `changed` is never stored again. After an erasure, that lies ahead.
purged_events = Table(
    "shunter_purged_events",
    metadata,
    Column("request", Text, primary_key=True),  # as `requests.key`
    Column("prefix", Text, nullable=False),
    Column("seen", LargeBinary, nullable=False),  # this and the next two as in `summaries`
    Column("changed", Double, nullable=False),
    Column("counted", LargeBinary),
    Index("shunter_purged_events_changed", "prefix", "changed"),
)

# This has one row if the event index is in a database of its own. See `index_pairing.py`.
index_pairing = Table(
    "shunter_index_pairing",
    metadata,
    Column("row", Integer, primary_key=True, autoincrement=False),
    Column("is_index", Boolean, nullable=False),
    Column("ledger", Text, nullable=False),
    Column("database", Text),
    Column("moving", Boolean, nullable=False),
)

# This holds the requests that have yet to leave such a database. See `index/removals.py`.
index_removals = Table(
    "shunter_index_removals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("prefix", Text, nullable=False),
    Column("until", Double, nullable=False),  # as `purged_events.changed`
    Column("requests", EncryptedBytes, nullable=False),
)

# The last three tables are the embedded bus: its records, each topic's next offset, and each
# consumer group's position.
log = Table(
    "shunter_log",
    metadata,
    Column("topic", Text, primary_key=True),
    Column("position", BigInteger, primary_key=True),
    Column("at", BigInteger, nullable=False),  # milliseconds
    Column("key", Text),
    Column("value", EncryptedBytes),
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
    Column("strikes", Integer, nullable=False),  # how often a process died on the next record
)
