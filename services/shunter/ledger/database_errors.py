"""This module tells a database's outage, which will pass, from an error that will recur."""

import sqlite3

from sqlalchemy import exc

from shunter.errors import LedgerUnusable, ShunterError, StatementRefused

# Classes and codes from PostgreSQL's appendix "Error Codes".
_POSTGRES_OUTAGES = (
    "08",  # the connection failed
    "25006",  # the server is read-only, as a standby is
    "25P03",  # a transaction was idle for too long
    "25P04",  # a transaction took too long
    "26000",  # a pooler swapped the connection, which lacks a prepared statement
    "42P05",  # the same, where the new connection has a statement of that name
    "28",  # the login was refused, as while a password is being rotated
    "40",  # a serialisation failure or a deadlock
    "53",  # the disk, the memory or the connections have run out
    "55006",  # an object is in use
    "55P03",  # a lock was not to be had in time
    "57",  # a shutdown, a start-up, or a statement's timeout
    "58",  # the server's own I/O failed
    "72",  # the snapshot is too old
)
_SQLITE_OUTAGES = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_SCHEMA,
    sqlite3.SQLITE_INTERRUPT,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_IOERR,
)
# These mean a missing table, column, grant or schema, or a file that is not a sound database.
_POSTGRES_UNUSABLE = ("42P01", "42703", "42501", "3F000")
_SQLITE_UNUSABLE = (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT)
_SQLITE_MISSING = ("no such table", "no such column", "has no column named")


def is_outage(error: BaseException) -> bool:
    if not isinstance(error, exc.DBAPIError):
        return False
    if error.connection_invalidated:
        return True
    if isinstance(error.orig, sqlite3.Error):
        return _sqlite_code(error) in _SQLITE_OUTAGES
    if state := _sqlstate(error):
        return state.startswith(_POSTGRES_OUTAGES)
    # An error with no SQLSTATE is libpq's own, and is about the connection unless it is the limit
    # on the number of parameters.
    of_connection = isinstance(error, exc.OperationalError | exc.InterfaceError)
    return of_connection and "number of parameters" not in str(error.orig)


def lacked_a_lock(error: exc.DBAPIError) -> bool:
    """Return whether PostgreSQL gave up waiting for a lock, or gave way in a deadlock."""
    return _sqlstate(error) in ("55P03", "40P01")


def is_read_only(error: BaseException | None) -> bool:
    """Return whether the database answered, but takes no writes."""
    cause = getattr(error, "orig", error)
    if isinstance(cause, sqlite3.Error):
        return getattr(cause, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_READONLY
    if state := getattr(cause, "sqlstate", None):
        return bool(state == "25006")
    return "session is read-only" in str(cause)  # libpq says this of a host that it passes over.


def missed_deadline(error: exc.DBAPIError) -> bool:
    """Return whether an open connection fell silent. The driver is optional, so names are used."""
    return error.connection_invalidated and type(error.orig).__name__ == "NoAnswer"


def permanent_error(ledger: str, error: exc.DBAPIError) -> ShunterError:
    """Return the exception to raise for a lasting error. It quotes no statement or value."""
    state, reason = _sqlstate(error), str(error.orig).strip().partition("\n")[0]
    if state.startswith("22"):  # the message of a data exception may quote the value
        reason = type(error.orig).__name__
    if state:
        reason += f" (SQLSTATE {state})"
    missing = isinstance(error.orig, sqlite3.Error) and any(m in reason for m in _SQLITE_MISSING)
    if missing or state in _POSTGRES_UNUSABLE or _sqlite_code(error) in _SQLITE_UNUSABLE:
        return LedgerUnusable(f"The ledger at {ledger} cannot be used: {reason}")
    return StatementRefused(f"The ledger at {ledger} refused a statement: {reason}")


def _sqlstate(error: exc.DBAPIError) -> str:
    return getattr(error.orig, "sqlstate", None) or ""


def _sqlite_code(error: exc.DBAPIError) -> int:
    """Return SQLite's primary result code, which is the low byte of the extended one."""
    return getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
