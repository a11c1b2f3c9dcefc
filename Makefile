PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: demo test test-unit sweep crash-test lint docs bench

demo: $(READY)
	$(BIN)/migrate demo

test: lint
	$(BIN)/pytest -n 2 --dist worksteal

test-unit: $(READY)
	$(BIN)/pytest -n 2 --dist worksteal tests/unit

sweep: $(READY)
	$(BIN)/pytest -n 2 --dist worksteal -m sweep --ignore tests/e2e/crash -k 'not end_like_unbroken'

crash-test: $(READY)
	$(BIN)/pytest -n 2 --dist worksteal -m "" -rP -k 'test_stories or test_kills or end_like_unbroken' tests/e2e/crash tests/e2e/backend tests/e2e/helm

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(READY)
	$(BIN)/migrate steps --markdown > docs/steps.md
	$(BIN)/mkdocs build

bench: $(READY)
	PYTHONPATH=tests/helpers $(BIN)/python benchmarks/handover.py
	PYTHONPATH=tests/helpers $(BIN)/python benchmarks/preflight.py
	PYTHONPATH=tests/helpers $(BIN)/python benchmarks/groups.py
	PYTHONPATH=tests/helpers $(BIN)/python benchmarks/engine.py
	PYTHONPATH=tests/helpers $(BIN)/python benchmarks/many.py
	PYTHONPATH=tests/helpers $(BIN)/python benchmarks/imports.py
	PYTHONPATH=tests/helpers $(BIN)/python benchmarks/large_roots.py
	PYTHONPATH=tests/helpers $(BIN)/python benchmarks/named_resources.py
	PYTHONPATH=tests/helpers $(BIN)/python benchmarks/auditing.py
	PYTHONPATH=tests/helpers $(BIN)/python benchmarks/moving.py
	PYTHONPATH=tests/helpers $(BIN)/python benchmarks/releases.py

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
