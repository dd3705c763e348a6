"""Keys are read strictly, and a value opens only whole, in its place and with its key."""

import base64

import pytest

from shunter.errors import KeyMissing
from shunter.system.keyring import VARIABLE, Key, Keyring
from tests.encryption.desk import NEW, OLD, id_of

URL_SAFE = base64.urlsafe_b64encode(b"\xfb\xff" * 16).decode()


@pytest.mark.parametrize(
    "text",
    [f"{NEW},{OLD}", f"\ufeff{NEW}\r\n{OLD}\n", f" {NEW[:-1]}, {OLD},"],
    ids=["commas", "lines", "untidy"],  # The keys differ in each of pytest's processes.
)
def test_keys_come_in_order_from_a_file_however_they_are_separated(text, monkeypatch, tmp_path):
    (tmp_path / "keys").write_text(text, encoding="utf-8")
    monkeypatch.setenv(f"{VARIABLE}_FILE", str(tmp_path / "keys"))
    assert list(Keyring.from_environment().given) == [id_of(NEW), id_of(OLD)]


def test_both_alphabets_of_base64_give_one_key(monkeypatch):
    monkeypatch.setenv(VARIABLE, f"{URL_SAFE},{URL_SAFE.replace('-', '+').replace('_', '/')}")
    assert len(Keyring.from_environment().given) == 1


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        (VARIABLE, "hunter2-hunter2", "Key 1 .* malformed.* found 15 characters"),
        (VARIABLE, f"{OLD},{NEW[:30]}", "Key 2 .* malformed"),
        (VARIABLE, "ab" * 32, "found 64 characters"),
        (VARIABLE, "é" * 43 + "=", "malformed"),
        (VARIABLE, ",", "found 0 characters"),
        (f"{VARIABLE}_FILE", "/dev/null", "is not set"),
        (f"{VARIABLE}_FILE", "/no/such/file", "cannot be read"),
        ("SHUNTER_ENCRYPTION_KEY", OLD, f"Name it {VARIABLE}"),
    ],
    ids=range(8),
)
def test_a_bad_setting_is_an_error_that_quotes_no_key(name, value, error, monkeypatch):
    monkeypatch.setenv(name, value)
    with pytest.raises(KeyMissing, match=error) as raised:
        Keyring.from_environment()
    assert not any(secret in str(raised.value) for secret in (OLD, NEW[:30], "hunter2"))


def test_a_value_that_was_altered_cut_short_or_moved_does_not_open():
    key = Key(bytes(32))
    value = key.encrypt(b"hello", b"here")
    assert (key.decrypt(value, b"here"), len(value)) == (b"hello", 5 + 37)
    assert value != key.encrypt(b"hello", b"here")
    assert key.decrypt(value, b"there") is Key(b"\1" * 32).decrypt(value, b"here") is None
    for at in range(len(key.header), len(value)):
        assert key.decrypt(value[:at], b"here") is None
        assert key.decrypt(value[:at] + bytes([value[at] ^ 1]) + value[at + 1 :], b"here") is None


def test_what_this_release_encrypted_still_opens():
    key = Key(bytes(range(32)))
    frozen = bytes.fromhex(
        "fde9dc7e53c8955ce468ebb558863cf8ec7a3ae5869bba9cd81f614c5bc0560f9f2c222b6d264f"
    )
    assert (frozen.startswith(key.header), key.decrypt(frozen, b"the ledger")) == (True, b"hi")
