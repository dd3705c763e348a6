"""Imports point down."""

import ast
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[2] / "services/shunter"
SERVICES = {"router", "worker", "validator", "fallback", "keeper"}
FOR_USERS = {"app", "cli", "demo", "evaluation", "gateway", "testing", "node", "running"}
IO = {"aiokafka", "faststream", "sqlalchemy", "psycopg", "httpx2", "openai", "fastapi", "asyncio"}
DECISIONS = [
    "decision.py",
    "fallback/recovery.py",
    "keeper/branching.py",
    "keeper/commands.py",
    "keeper/overdue.py",
    "keeper/settling.py",
    "ledger/fence.py",
    "policy/*.py",
    "router/admission.py",
    "router/routing.py",
    "validator/judging.py",
    "worker/effects.py",
    "worker/steps.py",
]


@cache
def imported_by(file):
    """Full names, also of imports inside functions, but not of those only for type checking."""
    package = ["shunter", *file.relative_to(PACKAGE).parts[:-1]]
    names, nodes = set(), [ast.parse(file.read_bytes())]
    for node in nodes:
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            start = package[: len(package) + 1 - node.level] if node.level else []
            module = ".".join([*start, *filter(None, [node.module])])
            names |= {module, *(f"{module}.{alias.name}" for alias in node.names)}
        elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            nodes += ast.iter_child_nodes(node)
    return names


def parts_used_by(folder):
    names = {name for file in (PACKAGE / folder).rglob("*.py") for name in imported_by(file)}
    return {name.split(".")[1] for name in names if name.startswith("shunter.")} - {folder}


def test_contracts_import_nothing_else_of_ours():
    assert parts_used_by("contracts") == set()


@pytest.mark.parametrize("folder", [*sorted(SERVICES), "bus", "ledger", "index", "policy"])
def test_no_service_imports_another_and_nothing_below_imports_one(folder):
    used = parts_used_by(folder)
    assert "contracts" in used
    assert used & (SERVICES | FOR_USERS) == set()


@pytest.mark.parametrize("pattern", DECISIONS)
def test_decisions_import_no_kafka_sql_or_http_even_by_way_of_others(pattern):
    files = list(PACKAGE.glob(pattern))
    assert files
    for file in files:  # it grows
        assert not {name.partition(".")[0] for name in imported_by(file)} & IO, file
        ours = [n.split(".")[1:] for n in imported_by(file) if n.startswith("shunter.")]
        found = {PACKAGE.joinpath(*parts).with_suffix(".py") for parts in ours}
        files += [other for other in found if other.exists() and other not in files]


def test_help_imports_nothing_slow():
    code = "import sys, shunter.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "typer" in loaded.split()
    assert not set(loaded.split()) & {*IO, "pydantic", "numpy", "rich"}
