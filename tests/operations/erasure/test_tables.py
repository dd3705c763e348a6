"""Each column of the ledger has been thought about: an erasure clears it, or need not."""

from sqlalchemy import select

from shunter.ledger import tables
from tests.operations.erasure.desk import desk, live, settle
from tests.rig import embedded_only

DELETED = {
    name: " ".join(tables.metadata.tables[f"shunter_{name}"].c.keys())
    for name in (
        *("branches", "claims", "payloads", "files", "file_contents", "submissions"),
        *("summaries", "events", "outbox", "index_removals", "history"),
    )
}
"""The person's rows are deleted, whatever columns they have."""

BLANKED = {
    "requests": "tenant request_id session turn claims forks result later",
    "signals": "address content signal",
    "once_keys": "owners claim",
}
"""The person's rows stay, so that nothing happens twice, but these columns are emptied."""

FILTERED = {"log": "topic position at key value traceparent"}
"""The person's rows are deleted, among others that are nobody's."""

IMPERSONAL = {
    "requests": "key fingerprint state changed_at revision",  # a hash of the id, and a tombstone
    "signals": "key prefix tenant position expires",
    "once_keys": "key prefix undoes",
    "purged_events": "request prefix seen changed counted",
    "counts": "prefix tenant width start agent name amount",
    "usage": "prefix grain start tenant agent model requests tokens cost",
    "quotas": "tenant day used",
    "tenants_open": "tenant at_most counted",
    "tenant_spending": "budget start tokens cost",
    "rates": "key used",
    "tool_permits": "tool state",
    "drains": "prefix agent by at",  # `by` is an operator.
    "replays": "prefix letter at by",  # The same, with a hash of the dead letter's place.
    "catalogs": "prefix number version catalog by at published",
    "keys": "id since until retired",
    "sign_ins": "ticket caller signature at",  # hashes, which expire within 12 hours
    "identity": "row name",
    "index_pairing": "row is_index ledger database moving",
    "version": "version_num",
    "checkpoints": "prefix epoch incarnation offsets behind was_empty",
    "heads": "topic next",
    "cursors": "name topic next strikes",
}
"""These hold no caller's data."""


def columns(listed):
    return [f"shunter_{table}.{name}" for table, names in listed.items() for name in names.split()]


def test_an_erasure_has_decided_about_every_column():
    decided = [c for each in (DELETED, BLANKED, FILTERED, IMPERSONAL) for c in columns(each)]
    existing = [str(column) for table in tables.metadata.tables.values() for column in table.c]
    assert sorted(existing) == sorted(decided), (
        "If a new column can hold a caller's data, clear it in ledger/erasure/removal.py, and have "
        "`live` in desk.py fill it. Either way, list it in this file."
    )


@embedded_only
async def test_an_erasure_does_what_is_listed(rig):
    node = await rig.serve(desk()[0])
    await live(rig, "annabel")
    await settle(rig, node)
    await rig.client.erase(field={"customer_id": "annabel.customer"})

    def values(connection, name):
        table, _, column = name.partition(".")
        return connection.scalars(select(tables.metadata.tables[table].c[column])).all()

    def check(connection):
        assert [name for name in columns(DELETED) if values(connection, name)] == []
        assert [name for name in columns(BLANKED) if any(values(connection, name))] == []
        assert all(values(connection, name) for name in columns(BLANKED))
        topics = {name.rpartition(".")[2] for name in values(connection, "shunter_log.topic")}
        assert topics == {"catalog", "workers"}

    await rig.ledger.database.read(check)
