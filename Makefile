PYTHON ?= python3
BIN := .venv/bin

# Compiled code does not check its indices, so these run a second time with the checks on.
KERNEL_TESTS := $(addprefix tests/test_,geometry.py regions.py odometry.py lenses.py surfaces.py)
KERNEL_TESTS += $(addprefix tests/test_,segmenter.py planes.py tracking.py photo.py objects.py)

.PHONY: demo test

demo: .venv/base-installed
	$(BIN)/planewise demo

test: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=.venv/checked-kernels $(BIN)/pytest $(KERNEL_TESTS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base-installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/dev-installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[dev]'
	-npm install --silent --no-save --prefix .venv gltf-validator
	touch $@
