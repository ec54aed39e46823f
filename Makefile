# `make demo` and `make test` each install what they need into .venv, at the versions in constraints.txt.
VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
VENV ?= .venv
BIN = $(VENV)/bin
INSTALL = $(BIN)/pip install --quiet --constraint constraints.txt
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu

.PHONY: demo test lint

demo: $(VENV)/.demo
	$(BIN)/edgefuse demo

test: $(VENV)/.dev
	$(BIN)/pytest -n 2 --dist loadfile -rs

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# An environment that another Python made is replaced.
$(BIN)/python$(VERSION):
	$(PYTHON) -m venv --clear $(VENV)

# PyPI's torch brings gigabytes of CUDA libraries that nothing here uses, so it is the last choice, after a
# wheel that pip already has and PyTorch's own CPU build.
$(VENV)/.torch: .python-version constraints.txt | $(BIN)/python$(VERSION)
	$(INSTALL) --no-deps --no-index torch 2>/dev/null \
	|| $(INSTALL) --no-deps --retries 1 --timeout 15 --index-url $(TORCH_INDEX) torch \
	|| echo "PyTorch's CPU build is out of reach, so PyPI's much larger one will be installed."
	touch $@

$(VENV)/.dev: $(VENV)/.torch

$(VENV)/.demo $(VENV)/.dev: $(VENV)/.%: .python-version pyproject.toml constraints.txt | $(BIN)/python$(VERSION)
	$(INSTALL) --editable '.[$*]'
	touch $@
