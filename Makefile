PYTHON ?= python3
BIN := .venv/bin
UV_INSTALL := $(BIN)/uv pip install --quiet --system-certs --python .cache/lowest/bin/python
EXTRAS := avro confluent excel parquet sql
SMOKE := tests/test_river.py tests/stream/test_files.py tests/stream/kafka/test_avro.py

.PHONY: demo test quick lowest fuzz soak lint clean

demo: .venv/installed
	$(BIN)/cfstream demo

test: .venv/installed-dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 3 --dist loadgroup

quick: .venv/installed-dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadgroup -m "not slow"

lowest: .cache/lowest/installed
	OPENBLAS_NUM_THREADS=1 .cache/lowest/bin/pytest -q -m "not slow" $(SMOKE)
	OPENBLAS_NUM_THREADS=1 .cache/lowest/bin/pytest -q -k view tests/stream/decoding/columnar/test_arrow.py

fuzz: .venv/installed-dev
	$(BIN)/python scripts/fuzz.py

soak: .venv/installed-dev
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m scripts.soak

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

clean:
	rm -rf .venv .cache .mypy_cache .pytest_cache .ruff_cache .import_linter_cache .hypothesis

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "cfstream needs Python 3.11 or later: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@ .venv/installed

.cache/lowest/installed: pyproject.toml | .venv/installed-dev
	rm -rf $(@D)
	$(BIN)/python -m venv --without-pip $(@D)
	$(UV_INSTALL) --resolution lowest-direct -r pyproject.toml $(EXTRAS:%=--extra %)
	$(UV_INSTALL) hypothesis pytest pytest-timeout pytest-xdist scikit-learn trustme
	@touch $@
