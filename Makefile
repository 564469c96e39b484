# Each target sets up .venv first. To choose your own torch: make run CONSTRAINTS=
PYTHON ?= python3
CONSTRAINTS ?= constraints.txt
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet $(if $(CONSTRAINTS),--constraint $(CONSTRAINTS))

.PHONY: run test lint

run: .venv/.run
	$(BIN)/editsuite run --task hierarchydata --editor memit

# Tiny models leave a second thread idle, so each core gets a process instead.
test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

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
