# Everything installs into .venv. uv finds or fetches the Python named in .python-version.
UV := $(or $(shell command -v uv),.tools/uv/bin/uv)
BIN := .venv/bin
EXTRAS ?= dev,torch,lab,parquet,cluster,ocr,vision,mcp,langchain,haystack
TEST_WORKERS ?= 2

# Without compiled files, every start of Python spends a second on compiling its imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint

demo: .venv/.base
	$(BIN)/askspan index examples/corpus.jsonl --index build/demo
	$(BIN)/askspan ask "Who lit the first kiln at the pottery?" --index build/demo
	$(BIN)/askspan ask "Who built the Sill Bridge in 1896?" --index build/demo

test: .venv/.$(EXTRAS)
	$(BIN)/pytest --numprocesses $(TEST_WORKERS) --dist worksteal

lint: .venv/.$(EXTRAS)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/.base: pyproject.toml | .venv
	$(UV) pip install --quiet --compile-bytecode --python .venv --editable .
	touch $@

.venv/.$(EXTRAS): pyproject.toml | .venv
	$(UV) pip install --quiet --python .venv --editable ".[$(EXTRAS)]"
	touch $@

.venv: | $(UV)
	$(UV) venv --quiet --seed .venv

.tools/uv/bin/uv:
	python3 -m venv .tools/uv
	.tools/uv/bin/pip install --quiet uv
