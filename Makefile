PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test bounds lint bench

demo: $(VENV)/.base
	$(BIN)/affinitas demo

test: $(VENV)/.test
	$(BIN)/pytest -q

bounds: $(VENV)/.test
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -q -p no:cacheprovider \
		tests/engine/test_messages.py tests/engine/test_sources.py tests/engine/test_plans.py \
		tests/engine/test_roles.py tests/engine/test_granularity.py

lint: $(VENV)/.lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.bench
	$(BIN)/python benchmarks/textbook.py $(if $(DATA),--data $(DATA))

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.%: $(VENV)/.base
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
