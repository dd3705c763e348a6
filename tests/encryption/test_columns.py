"""Somebody has decided, for every column, whether it is encrypted."""

from sqlalchemy.types import Boolean, Double, Integer

from shunter.ledger.encrypted_types import encrypted_columns
from shunter.ledger.tables import metadata

# These hold only ids, hashes, states, and names from the catalog.
IN_THE_CLEAR = {
    "requests": "key tenant request_id session fingerprint state",
    "branches": "request branch prefix state awaits outage agent tenant",
    "rates": "key",
    "signals": "key prefix tenant address content",
    "claims": "request key once state",
    "once_keys": "key prefix owners",
    "payloads": "request key",
    "files": "request name prefix stored",
    "file_contents": "name",
    "outbox": "id prefix",
    "keys": "id",
    "checkpoints": "prefix incarnation offsets",
    "submissions": "request content owner",
    "quotas": "tenant",
    "tenants_open": "tenant",
    "tenant_spending": "budget",
    "sign_ins": "ticket caller",
    "tool_permits": "tool state",
    "drains": "prefix agent by",
    "replays": "prefix letter by",
    "summaries": "prefix request_id tenant trace_id session_id status reason intent agents "
    "failed_agents branches seen counted",
    "events": "prefix request_id tenant",
    "counts": "prefix tenant agent name",
    "usage": "prefix tenant agent model",
    "purged_events": "request prefix seen counted",
    "index_pairing": "ledger database",
    "index_removals": "id prefix",
    "history": "request prefix",
    "log": "topic key traceparent",
    "version": "version_num",
    "catalogs": "prefix version by catalog",
    "heads": "topic",
    "cursors": "name topic",
}


def test_each_column_is_encrypted_or_is_listed_as_holding_nothing_of_a_callers():
    clear = {
        (name.removeprefix("shunter_"), column.name)
        for name, table in metadata.tables.items()
        for column in set(table.c) - set(encrypted_columns(table))
        if not isinstance(column.type, Integer | Double | Boolean)
    }
    listed = {(table, name) for table, names in IN_THE_CLEAR.items() for name in names.split()}
    assert clear == listed, "Give a new column a type from encrypted_types.py, or list it here."


def test_no_encrypted_column_is_a_key_or_has_an_index():
    for table in metadata.tables.values():
        searched = {*table.primary_key, *(c for index in table.indexes for c in index.columns)}
        assert not searched & set(encrypted_columns(table))
