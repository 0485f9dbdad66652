VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
# Wheels only, so that nothing is ever compiled. PySpark has no wheel, and is plain Python.
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt \
	--only-binary :all: --no-binary pyspark

.PHONY: demo test lint lint-js

demo: .venv/installed
	$(BIN)/tastegraph demo $(ARGS)

test: .venv/installed-test
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/installed-test .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-js:
	npm install --loglevel error --engine-strict --no-package-lock --no-audit --no-fund
	npx tsc

$(BIN)/pip$(VERSION):
	@$(PYTHON) -V 2>/dev/null | grep -q '^Python $(VERSION)\.' || { \
		echo "Install Python $(VERSION) (for example: uv python install $(VERSION)), or name it: make PYTHON=/path/to/python$(VERSION)" >&2; exit 1; }
	$(PYTHON) -m venv --clear .venv

.venv/installed: pyproject.toml constraints.txt $(BIN)/pip$(VERSION)
	@echo "Installing Tastegraph into .venv; this takes a minute or two."
	$(INSTALL) --editable .
	@touch $@

# One of pyproject.toml's extras, such as .venv/installed-spark.
.venv/installed-%: .venv/installed
	$(INSTALL) --editable '.[$*]'
	@touch $@
