PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-duckdb2 check install

demo: install
	$(BIN)/labelstore demo

test: install
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -n auto --maxprocesses 8

# duckdb-sqlalchemy does not allow DuckDB 2 yet, so it goes in front of the installed version.
test-duckdb2: install
	$(BIN)/pip install --quiet --upgrade --no-deps --target .venv/duckdb2 'duckdb==2.0.*'
	PYTHONPATH="$(CURDIR)/.venv/duckdb2" $(MAKE) test

check: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python .ci/boundaries.py
	folder=$$(mktemp -d) && trap 'rm -r "$$folder"' EXIT \
	  && $(BIN)/alembic -x db=$$folder/check.duckdb upgrade head \
	  && $(BIN)/alembic -x db=$$folder/check.duckdb check

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
