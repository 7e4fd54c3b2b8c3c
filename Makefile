# Each target first sets up what it needs in .venv, with the versions in constraints.txt.
BIN := .venv/bin

# uv installs no bytecode. If none could be written, each process would compile NumPy and torch again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint venv install install-dev

demo: install
	$(BIN)/evergym demo $(ARGS)

test: install-dev
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 $(ARGS)

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

venv:
	@sh scripts/make_venv.sh

install: venv
	@$(BIN)/python scripts/install.py .

install-dev: venv
	@$(BIN)/python scripts/install.py ".[dev]"
