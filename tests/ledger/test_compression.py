"""History is stored compressed, and reads as it was written."""

import hashlib

import pytest
from sqlalchemy import text

from shunter.ledger import compression
from shunter.ledger.compression import MARKER, compress, decompress
from shunter.ledger.index.store import Index
from tests.rig import embedded_only, quick_app, until

COLUMNS = {"shunter_requests": "result", "shunter_branches": "record", "shunter_events": "lines"}


def test_the_dictionary_has_not_changed_since_values_were_stored_with_it():
    stored = bytes.fromhex("0128b52ffd245f9500001831727d0400644b4068950b5a08a31109ad96018f53")
    assert decompress(stored).startswith(b'{"schema":"shunter.result/1","id":"1","request_id":"r"')
    whole = compression._TABLES + compression._DICTIONARY.read_bytes()
    assert hashlib.sha256(whole).hexdigest()[:16] == "9bc14498bf8e64c8"


@pytest.mark.parametrize(
    "value", [b"", bytes(range(256)) * 3, "我的快递到哪了？".encode() * 9000], ids=len
)
def test_a_value_unlike_any_that_the_dictionary_was_made_from_reads_as_it_was_written(value):
    assert decompress(compress(value)) == value


@pytest.mark.parametrize(
    "damage", [lambda v: v[:-3], lambda v: v[:-6] + b"??" + v[-4:], lambda v: v[:1]]
)
def test_a_damaged_value_never_reads_as_other_json(damage):
    damaged = damage(compress(b'{"amount":1200,"to":"somebody"}'))
    assert decompress(damaged) == damaged


async def served(rig):
    """Serve a request, and return whether each column then holds compressed values."""
    result = await rig.client.run("退款 please", intent="echo")
    key, index = ("default", result.request_id), Index(rig.ledger)

    async def is_indexed():
        return len(await index.events(key)) == 6

    await until(is_indexed)
    entry = await rig.entry(result.request_id)
    assert (entry.result, entry.packet.request.text) == (result, "退款 please")

    def raw(connection):
        found = (connection.scalars(text(f"SELECT {c} FROM {t}")) for t, c in COLUMNS.items())
        return {bytes(value).startswith(MARKER) for values in found for value in values}

    return await rig.ledger.database.read(raw)


def echoing():
    app = quick_app()
    app.agent(name="echo")(lambda task: task.text)
    return app


async def test_a_finished_request_is_compressed(rig):
    await rig.serve(echoing())
    assert await served(rig) == {True}


@embedded_only
async def test_nothing_is_compressed_while_the_last_release_may_read_it(rig):
    (await rig.serve(echoing())).ledger.database.upgrading = True
    assert await served(rig) == {False}
