PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: demo test lint cards install-check

demo: .venv/.core
	$(BIN)/hf-tsfm forecast examples/cafe_sales.csv --prediction-length 14 --plot forecast.png
	@echo "The plot is in forecast.png."

test: .venv/.dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python scripts/render_cards.py --check

install-check:
	$(PYTHON) scripts/check_install.py

cards: .venv/.core
	$(BIN)/python scripts/render_cards.py

.venv/.core: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(PIP) torch
	$(PIP) --editable .
	touch $@

.venv/.dev: .venv/.core tests/fev-requirements.txt
	$(PIP) --editable ".[dev]"
	$(PIP) --no-deps fev
	$(BIN)/python -m pip install --quiet --upgrade --no-deps --target .venv/fev -r tests/fev-requirements.txt
	touch $@
