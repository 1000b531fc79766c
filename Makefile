# Each target installs what it needs into .venv first.
PYTHON ?= python3
BIN = .venv/bin
INSTALL ?= $(BIN)/python -m pip install --quiet

.PHONY: demo test test-thorough test-installs lint bench

demo: .venv/minihop.installed
	$(BIN)/minihop demo

test: .venv/dev.installed
	$(BIN)/pytest -n auto --dist loadfile

# With about three times as many seeded cases, and every install.
test-thorough:
	MINIHOP_THOROUGH=1 $(MAKE) test

# A wheel and the git URL. `make test` tries just the wheel.
test-installs: .venv/dev.installed
	MINIHOP_THOROUGH=1 $(BIN)/pytest tests/test_install.py

lint: .venv/dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/bench.installed
	$(BIN)/python -m bench $(ROWS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/minihop.installed: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/%.installed: pyproject.toml | $(BIN)/python
	$(INSTALL) --editable '.[$*]'
	touch $@
