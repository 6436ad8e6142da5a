# ONNX Runtime has no build for a later one yet.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin

.PHONY: install demo test check bench lock starter guards

install: .venv/installed

.venv/installed: .python-version pyproject.toml requirements.lock
	$(PYTHON) -m venv --clear .venv
	$(BIN)/python -m pip install --quiet uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --requirement requirements.lock --editable .
	touch $@

demo: install
	$(BIN)/lab demo

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

check: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: install
	$(BIN)/python -m benchmarks.scoring $(TEXTS)

lock:
	$(BIN)/uv pip compile --quiet --upgrade --universal --python-version $(PYTHON_VERSION) --no-header --no-annotate --group dev --all-extras pyproject.toml --output-file requirements.lock
	$(BIN)/uv pip compile --quiet --upgrade --python-platform linux --python-version $(PYTHON_VERSION) --no-header --no-annotate --group production --constraint requirements.lock --exclude release/unused.txt --output-file release/requirements.txt

# Fits the built-in detectors again; see docs/starter.md.
starter: install
	$(BIN)/python -m lab.starter.rebuild $(DATA) $(ONLY)

# Fits the built-in guards again; see docs/built-in-guards.md.
guards: install
	$(BIN)/lab train judge $(DATA)/acceptability/cola.jsonl --name cola --replace
	$(BIN)/python -m lab.starter.rebuild_guards $(DATA)
