PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test install

demo: install
	$(BIN)/mmseg-polyp demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2

install: .venv/installed

.venv/installed: pyproject.toml requirements.txt setup.py
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
