# Needs only Python 3.11 or newer and make. Everything is installed into .venv.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile
UV := $(shell command -v uv)
# uv is much faster where it is present, but it does not read pip's settings, such as a mirror.
install = $(if $(UV),$(UV) pip install --quiet --python $(BIN)/python $(1) ||) $(PIP) $(1)
# Nothing is compiled by the install, so each module must be when it is first imported.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test check pins

demo: .venv/installed
	$(BIN)/icubench demo

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --dist loadfile $(PYTEST_ARGS)

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Moves every pinned version to the newest that pyproject.toml allows. Needs uv.
pins:
	uv pip compile --quiet --upgrade --universal --python-version 3.11 --no-header --no-annotate \
		--extra dev --output-file constraints.txt pyproject.toml

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(call install,--constraint constraints.txt --editable .)
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(call install,--constraint constraints.txt --editable ".[dev]")
	touch $@
