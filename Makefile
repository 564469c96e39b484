# Each target sets up .venv first. To choose your own torch: make run CONSTRAINTS=
PYTHON ?= python3
CONSTRAINTS ?= constraints.txt
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet $(if $(CONSTRAINTS),--constraint $(CONSTRAINTS))

.PHONY: run test lint

run: .venv/.run
	$(BIN)/editsuite run --task hierarchydata --editor memit

test: lint
	$(BIN)/pytest

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: setup.cfg $(CONSTRAINTS) | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/.test: setup.cfg $(CONSTRAINTS) | $(BIN)/python
	$(INSTALL) --editable '.[test]'
	touch $@ .venv/.run
