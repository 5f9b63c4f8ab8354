BIN := .venv/bin

.PHONY: demo test test-long bench

demo: $(BIN)/netgame
	@$(BIN)/netgame demo

test: .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	@# The tests start hundreds of processes, which may not be allowed to write bytecode.
	$(BIN)/python -m compileall -q netgame
	$(BIN)/pytest -n 4 --dist worksteal -m 'not long'

test-long: .venv/tools
	$(BIN)/pytest -n 2 --dist worksteal -m long

bench: .venv/tools
	$(BIN)/python -m benchmarks

$(BIN)/netgame: setup.cfg
	python3 -m venv .venv
	$(BIN)/pip install --quiet --editable '.[play]'
	@touch $@

.venv/tools: $(BIN)/netgame
	$(BIN)/pip install --quiet --editable '.[play,postgres,test]'
	@touch $@
