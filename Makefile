PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow test-all lint setup

demo: setup
	$(BIN)/cohortml demo demo

test: setup
	$(BIN)/pytest -m 'not slow'

test-slow: setup
	$(BIN)/pytest -m slow

test-all: test test-slow

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	deploy/check-types.sh

setup: .venv/installed
	@deploy/ensure-java.sh .venv

.venv/installed: pyproject.toml deploy/constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "cohortml needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint deploy/constraints.txt --editable '.[test]'
	touch $@
