# Needs Python 3.11 or newer. Each target installs what it needs, into .venv/ and the user's cache.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint install-check benchmark accuracy calibration class-counts lock

demo: .venv/ready
	$(BIN)/pyorch demo

test: .venv/ready
	$(BIN)/pyorch setup
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install-check:
	bash .ci/install-check $(PYTHON)

# The peers get an environment of their own. PARTS="shapes search" runs only those parts.
benchmark:
	$(PYTHON) -m venv .venv-benchmarks
	.venv-benchmarks/bin/pip install --quiet -r benchmarks/requirements.txt -e '.[neural]'
	.venv-benchmarks/bin/python benchmarks/speed.py $(PARTS)

accuracy: .venv/ready
	$(BIN)/python benchmarks/quick_accuracy.py
	$(BIN)/python benchmarks/score_prediction.py
	$(BIN)/python benchmarks/deconfound_accuracy.py
	$(BIN)/python benchmarks/mr_neural.py
	$(BIN)/python benchmarks/mr_accuracy.py
	$(BIN)/python benchmarks/mr_tests.py
	$(BIN)/python benchmarks/network_accuracy.py

calibration: .venv/ready
	$(BIN)/python benchmarks/calibration.py
	$(BIN)/python benchmarks/deconfound_calibration.py

class-counts: .venv/ready
	$(BIN)/python benchmarks/class_counts.py

lock: .venv/ready
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip compile --quiet --upgrade --universal --python-version 3.11 --no-header \
		--no-annotate --all-extras --group dev pyproject.toml --output-file requirements-dev.txt

.venv/ready: pyproject.toml requirements-dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' \
		|| { echo "pyorch needs Python 3.11 or newer: make PYTHON=python3.11 ..."; exit 1; }
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile -r requirements-dev.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	@touch $@
