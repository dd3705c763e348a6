PYTHON ?= python3
UV ?= uv
# Tests that run at once. Most of them wait more than they compute.
JOBS ?= 4
BIN := .venv/bin
# Written last, so that an interrupted install is done again.
INSTALLED := .venv/.installed

.PHONY: help install demo test bench lint contracts lock

help:
	@echo "make demo       run the support desk demo"
	@echo "make test       run the tests; ARGS='-k fence' goes to pytest"
	@echo "make bench      measure speed beside the baselines; see docs/benchmarks.md"
	@echo "make lint       ruff on all code, mypy --strict on the source"
	@echo "make contracts  export contracts/ and topics/ from the code"
	@echo "make install    only set up .venv, as all of the above do first"
	@echo "make lock       update requirements.lock from pyproject.toml (needs uv)"

install: $(INSTALLED)

demo: $(INSTALLED)
	$(BIN)/shunter demo

test: $(INSTALLED)
	$(BIN)/pytest --numprocesses $(JOBS) --dist worksteal $(ARGS)

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.speed $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict services/shunter

contracts: $(INSTALLED)
	$(BIN)/python -m shunter.contracts.export .

# Keeps the pins that still fit; ARGS=--upgrade moves them all. The build backend is pinned too,
# and it needs `editables` for an editable install.
lock:
	printf 'hatchling\neditables\n' | $(UV) pip compile pyproject.toml - --all-extras --universal \
		--python-version 3.11 --no-header --no-annotate --quiet -o requirements.lock $(ARGS)

$(INSTALLED): pyproject.toml requirements.lock | $(BIN)/pip
	@echo "Installing Shunter and its dependencies into .venv. The first time takes a few minutes."
	$(BIN)/python -m pip install --quiet --no-deps -r requirements.lock
	$(BIN)/python -m pip install --quiet --no-deps --no-build-isolation -e .
	@$(BIN)/python -m pip check || { \
		echo "If pyproject.toml has changed, run 'make lock'. Otherwise delete .venv." >&2; exit 1; }
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
		echo "Shunter needs Python 3.11 or newer, and '$(PYTHON) -V' says: $$($(PYTHON) -V 2>&1)" >&2; \
		echo "Install one and name it, as in: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv .venv
