PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/.runtime
	$(BIN)/pyro-survlda demo --out demo-results --overwrite

test: .venv/.dev .venv-arviz/.ready
	$(BIN)/pytest -q -n 2

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# torch goes in first and pinned, so that no other package chooses its build.
.venv/.runtime: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -r constraints.txt
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

.venv/.dev: .venv/.runtime
	$(BIN)/pip install -q -c constraints.txt -e ".[dev]"
	touch $@

# ArviZ 1.x needs Python 3.12, so it gets a small environment without torch. With no such Python,
# its one test is skipped.
NEWER_PYTHONS ?= $(PYTHON) python3.12 python3.13 python3.14 $(wildcard $(HOME)/.pyenv/versions/3.1[2-9]*/bin/python)

.venv-arviz/.ready: Makefile
	@for python in $(NEWER_PYTHONS); do \
		$$python -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null || continue; \
		$$python -m venv .venv-arviz && .venv-arviz/bin/pip install -q "arviz>=1,<2" matplotlib h5netcdf h5py && touch $@; \
		exit $$?; \
	done
