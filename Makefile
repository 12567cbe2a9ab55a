PYTHON ?= python3
BIN := .venv/bin
# uv compiles no bytecode, and TensorFlow takes several times as long to import without it.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo docs test test-slow lint peers bench

demo: .venv/.run
	$(BIN)/marineseg demo

test: .venv/.test
	$(BIN)/pytest -q -n 2 --dist loadgroup -m "not slow"

test-slow: .venv/.test
	$(BIN)/pytest -q -n 2 --dist loadgroup -m slow

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/.run
	$(BIN)/python docs/generate.py
	for name in ca2hrnet cgsegnet; do dot -Tsvg docs/$$name.dot -o docs/$$name.svg; done

bench: .venv/.test peers
	$(BIN)/python -m benchmarks

peers: benchmarks/.peers

benchmarks/.peers:
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet -r benchmarks/peers.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/.run: setup.cfg | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable .
	touch $@

.venv/.test: setup.cfg | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable '.[test]'
	touch $@
