"""PostgreSQL as a local process, and throwaway databases on any PostgreSQL server."""

import contextlib
import os
import pwd
import shutil
import signal
import subprocess
import uuid
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

from tests.servers.process import HOST, LocalServer, free_ports
from tests.servers.programs import Unavailable


class LocalPostgres(LocalServer):
    """A server with an empty database at `.url`.

    `settings` add to or replace the server's. `light` turns off fsync: commits still survive
    `kill()`, but a benchmark would be flattered.
    """

    name = "PostgreSQL"
    # The immediate shutdown. Unlike SIGKILL, it gives back the System V memory segment.
    _stop_signal = signal.SIGQUIT

    def __init__(self, *, light=False, settings=None):
        (port,) = free_ports(1)
        self.url = f"postgresql://postgres@{HOST}:{port}/postgres"
        self._settings = {
            "listen_addresses": HOST,
            "port": port,
            "unix_socket_directories": "",
            "max_connections": 200,
            # Kept among the data files, so that a killed server leaves none in /dev/shm.
            "dynamic_shared_memory_type": "mmap",
            "fsync": "off" if light else "on",
            **(settings or {}),
        }

    def _prepare(self):
        self._programs = _programs()
        self._account = _account()
        if self._account:
            os.chown(self.folder, self._account["user"], self._account["group"])
        options = ["--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C"]
        self._run([self._programs / "initdb", *options, "--no-sync", "data"])

    def _command(self):
        settings = (f"--{key}={value}" for key, value in self._settings.items())
        return [self._programs / "postgres", "-D", "data", *settings]

    def _popen_options(self):
        return self._account

    def _answers(self):
        return answers(self.url)


def answers(url):
    try:
        psycopg.connect(url, connect_timeout=2).close()
    except psycopg.OperationalError:
        return False
    return True


@contextlib.contextmanager
def fresh_database(server_url):
    """Yield the URL of a new, empty database, and drop it whoever is still connected."""
    name = f"shunter_test_{uuid.uuid4().hex}"
    server = urlsplit(server_url)
    query = f"?{server.query}" if server.query else ""
    _execute(server_url, f"CREATE DATABASE {name} TEMPLATE template0")
    try:
        yield f"postgresql://{server.netloc}/{name}{query}"
    finally:
        _execute(server_url, f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


def _execute(url, statement):
    with psycopg.connect(url, autocommit=True, connect_timeout=10) as connection:
        connection.execute(statement)


def _programs():
    """The folder of the server's programs. Debian keeps it off PATH."""
    folders = []
    if pg_config := shutil.which("pg_config"):
        answer = subprocess.run([pg_config, "--bindir"], capture_output=True, text=True)
        folders += map(Path, answer.stdout.splitlines())
    if initdb := shutil.which("initdb"):
        folders.append(Path(initdb).resolve().parent)
    folders += sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    for folder in folders:
        if (folder / "initdb").exists() and (folder / "postgres").exists():
            return folder
    raise Unavailable("initdb was not found: install the PostgreSQL server, 13 or newer")


def _account():
    """Popen's options for becoming someone else, since PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    try:
        account = pwd.getpwnam("postgres")
    except KeyError:
        raise Unavailable("PostgreSQL will not run as root: add a user named postgres") from None
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
