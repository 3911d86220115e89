PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check install

demo: install
	$(BIN)/labelstore demo

test: install
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -n auto --maxprocesses 8

check: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	folder=$$(mktemp -d) && trap 'rm -r "$$folder"' EXIT \
	  && $(BIN)/alembic -x db=$$folder/check.duckdb upgrade head \
	  && $(BIN)/alembic -x db=$$folder/check.duckdb check

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
