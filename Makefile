# Needs only Python 3.11 or newer and make. Everything is installed into .venv.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile
UV := $(or $(shell command -v uv),$(BIN)/uv)
# uv does not read pip's settings, so it is told of the mirror that they name, if any.
MIRROR = $$($(BIN)/python -m pip config list | sed -n "s/.*\.index-url='\(.*\)'/\1/p" | head -1)
# Nothing is compiled by the install, so each module must be when it is first imported.
unexport PYTHONDONTWRITEBYTECODE

# Fetching uv and installing with it takes a fraction of pip's time. Wherever uv fails, pip installs.
define install
	@echo "Installing icubench into .venv ..."
	@test -x "$(UV)" || $(PIP) --constraint constraints.txt uv || true
	@UV_DEFAULT_INDEX=$${UV_DEFAULT_INDEX:-$(MIRROR)} "$(UV)" pip install --quiet --python $(BIN)/python $(1) \
		|| { echo "Installing with pip instead ..."; $(PIP) $(1); }
	@touch $@
endef

.PHONY: demo test check pins

demo: .venv/installed
	$(BIN)/icubench demo
	@echo "To get the icubench command in this shell: source .venv/bin/activate"

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses auto --dist loadfile $(PYTEST_ARGS)

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Moves every pinned version to the newest that pyproject.toml allows.
pins:
	"$(UV)" pip compile --quiet --upgrade --universal --python-version 3.11 --no-header --no-annotate \
		--extra dev --output-file constraints.txt pyproject.toml

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(call install,--constraint constraints.txt --editable .)

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(call install,--constraint constraints.txt --editable ".[dev]")
