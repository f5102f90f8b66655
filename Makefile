PYTHON ?= python3
BIN := .venv/bin
SERVICES := $(or $(TACIT_SERVICES),/var/tmp/tacit-services-$(shell id -u))
UV := $(shell command -v uv)
PIP := $(if $(UV),$(UV) pip install --quiet --native-tls --compile-bytecode --python $(BIN)/python,$(BIN)/python -m pip install --quiet --disable-pip-version-check)
CONDA := micromamba create --quiet --yes --channel conda-forge --override-channels --prefix

.PHONY: install demo test lint services constraints

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Tacit needs Python 3.11 or later: make PYTHON=python3.12")'
	@test -x $(BIN)/python || $(PYTHON) -m venv $(if $(UV),--without-pip) .venv
	$(PIP) -c constraints.txt -e .
	@$(BIN)/python -m compileall -q src
	@touch $@

.venv/installed-dev: .venv/installed
	$(PIP) -c constraints.txt -e '.[dev]'
	@touch $@

demo: install
	$(BIN)/tacit demo

# One Postgres, Trino and MinIO serve all the test processes. Those share bytecode, even where an image turns it off.
test: .venv/installed-dev
	PYTHONDONTWRITEBYTECODE= $(BIN)/python -m tests.support.services \
		$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(TESTS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# What the optional test suites need. It takes about 3 GB.
services:
	@command -v micromamba >/dev/null || { echo "make services needs micromamba: https://mamba.readthedocs.io"; exit 1; }
	test -x $(SERVICES)/postgres/bin/postgres || $(CONDA) $(SERVICES)/postgres postgresql pgvector
	test -x $(SERVICES)/minio/bin/minio || $(CONDA) $(SERVICES)/minio minio-server
	test -x $(SERVICES)/trino/bin/java || $(CONDA) $(SERVICES)/trino trino-server=434
	test -x $(SERVICES)/node/bin/node || $(CONDA) $(SERVICES)/node nodejs=22
	test -x $(SERVICES)/clients/node_modules/.bin/claude || PATH="$(SERVICES)/node/bin:$$PATH" npm install --silent \
		--prefix $(SERVICES)/clients @modelcontextprotocol/conformance@0.1.16 @anthropic-ai/claude-code@2.1.358 axe-core@4
	test -x $(SERVICES)/dbt/bin/dbt || { $(PYTHON) -m venv $(SERVICES)/dbt && $(SERVICES)/dbt/bin/pip install --quiet \
		--disable-pip-version-check 'dbt-core>=1.10,<1.11' 'dbt-duckdb>=1.9,<1.11'; }

constraints:
	uv pip compile --quiet --native-tls --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		--output-file constraints.txt pyproject.toml
