PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
IN_VENV := env -u CONDA_PREFIX VIRTUAL_ENV=$(abspath $(VENV))
CARGO := PYO3_PYTHON=$(abspath $(BIN))/python PYO3_BUILD_EXTENSION_MODULE=1 cargo
SOURCES := $(shell find rust -name '*.rs' -o -name Cargo.toml) Cargo.toml Cargo.lock pyproject.toml
# These run again on each narrower instruction set.
KERNEL_TESTS := tests/linalg tests/spectral tests/distributions tests/graphical

.PHONY: build demo test lint bench docs check-wheel

build: $(VENV)/.built

demo: build
	$(BIN)/covara null sphericity --p 10 --df 19 --draws 1e8 --seed 0

# With --workspace the Rust tests reuse what the build has compiled.
test: build $(VENV)/.group-test
	$(CARGO) test --release --locked --workspace
	$(BIN)/pytest -q -n auto
	for level in avx2 baseline; do COVARA_SIMD=$$level $(BIN)/pytest -q -n auto $(KERNEL_TESTS) || exit; done

lint: build $(VENV)/.group-test $(VENV)/.group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(CARGO) clippy --workspace --all-targets --locked -- -D warnings
	cargo fmt --all --check

# The two variables would hold OpenBLAS to a kernel that is not the best for the CPU.
bench: build $(VENV)/.group-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benches/run.py $(ARGS)

docs: build $(VENV)/.group-docs
	$(BIN)/pdoc --docformat numpy --no-show-source --output-directory build/reference covara covara.plot covara.estimators

# Installs the wheel into a clean environment outside the checkout, and runs the command there.
check-wheel: $(VENV)/.created
	set -e; room=$$(mktemp -d); trap 'rm -rf "$$room"' EXIT; \
	$(IN_VENV) $(BIN)/maturin build --release --locked --out "$$room"; \
	$(PYTHON) -m venv "$$room/env"; cd "$$room"; \
	env/bin/pip install --quiet covara-*-abi3-*.whl; \
	env/bin/covara null wilks --p 3 --df-error 20 --df-hyp 2 --draws 1e6

$(VENV)/.created:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --upgrade 'pip>=25.1' 'maturin>=1.9.4,<2'
	touch $@

$(VENV)/.group-%: pyproject.toml $(VENV)/.created
	$(BIN)/pip install --quiet --group $*
	touch $@

$(VENV)/.built: $(SOURCES) $(VENV)/.created
	$(IN_VENV) $(BIN)/maturin develop --release --locked
	touch $@
