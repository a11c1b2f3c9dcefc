PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: demo test sweep crash-test lint docs bench

demo: $(READY)
	$(BIN)/migrate demo

test: lint
	$(BIN)/pytest -n 2 --dist worksteal

sweep: $(READY)
	$(BIN)/pytest -n 2 --dist worksteal -m sweep --ignore tests/crash -k 'not end_like_unbroken'

crash-test: $(READY)
	$(BIN)/pytest -n 2 --dist worksteal -m "" -rP -k 'test_stories or test_kills or end_like_unbroken' tests/crash tests/state_moves tests/releases

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(READY)
	$(BIN)/migrate steps --markdown > docs/steps.md

bench: $(READY)
	PYTHONPATH=tests $(BIN)/python benchmarks/handover.py
	PYTHONPATH=tests $(BIN)/python benchmarks/preflight.py
	PYTHONPATH=tests $(BIN)/python benchmarks/groups.py
	PYTHONPATH=tests $(BIN)/python benchmarks/engine.py
	PYTHONPATH=tests $(BIN)/python benchmarks/many.py
	PYTHONPATH=tests $(BIN)/python benchmarks/imports.py
	PYTHONPATH=tests $(BIN)/python benchmarks/large_roots.py
	PYTHONPATH=tests $(BIN)/python benchmarks/named_resources.py
	PYTHONPATH=tests $(BIN)/python benchmarks/auditing.py
	PYTHONPATH=tests $(BIN)/python benchmarks/moving.py
	PYTHONPATH=tests $(BIN)/python benchmarks/releases.py

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
