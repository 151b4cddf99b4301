PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
IN_VENV := env -u CONDA_PREFIX VIRTUAL_ENV=$(abspath $(VENV))
CARGO := PYO3_PYTHON=$(abspath $(BIN))/python PYO3_BUILD_EXTENSION_MODULE=1 cargo
SOURCES := $(shell find rust -name '*.rs' -o -name Cargo.toml) Cargo.toml Cargo.lock pyproject.toml
# These run again on each narrower instruction set.
KERNEL_TESTS := tests/linalg tests/spectral tests/distributions tests/graphical
# Zig links against an old glibc, so that the wheel also loads on old systems.
MANYLINUX := $(if $(filter Linux,$(shell uname)),--zig --compatibility manylinux2014)

.PHONY: build setup demo test lint lint-python lint-rust docs bench check-benches
.PHONY: dist check-wheel check-source check-floors check-platforms

build: $(VENV)/.built

setup: build $(addprefix $(VENV)/.group-,test lint docs bench)

demo: build
	$(BIN)/covara null sphericity --p 10 --df 19 --draws 1e8 --seed 0

# The Rust tests reuse the build's core and libraries, as long as the profile and the libraries'
# features are the same: hence --release and --workspace. Only the unit tests compile the core anew.
test: build $(VENV)/.group-test
	$(CARGO) test --release --locked --workspace
	$(BIN)/pytest -q -n auto
	for level in avx2 baseline; do COVARA_SIMD=$$level $(BIN)/pytest -q -n auto $(KERNEL_TESTS) || exit; done

lint: lint-rust lint-python docs check-benches

lint-python: build $(VENV)/.group-test $(VENV)/.group-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/python tools/check_stubs.py

lint-rust: $(VENV)/.created
	cargo fmt --all --check
	$(CARGO) clippy --workspace --all-targets --locked -- -D warnings
	RUSTDOCFLAGS='-D warnings' $(CARGO) doc --workspace --no-deps --document-private-items --locked

docs: build $(VENV)/.group-docs
	$(BIN)/python tools/build_site.py

# The two variables would hold OpenBLAS to a kernel that is not the best for the CPU.
bench: build $(VENV)/.group-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benches/run.py $(ARGS)

check-benches: build $(VENV)/.group-bench
	$(BIN)/python benches/run.py --check $(ARGS)

# Builds a wheel into build/TARGET with these options, installs it elsewhere and runs it.
# With the build's interpreter, PyO3's settings stay the same and nothing needs compiling again.
define checked_wheel
	rm -rf build/$@
	$(IN_VENV) $(BIN)/maturin build --release --locked --interpreter $(abspath $(BIN))/python --out build/$@ $(1)
	$(BIN)/python tools/check_install.py build/$@/*.whl
endef

check-wheel: $(VENV)/.created
	$(call checked_wheel)

# The wheel is built from the sdist, which shows that the sdist is complete.
dist: export CARGO_ZIGBUILD_PYTHON_PATH := $(abspath $(BIN))/python
dist: $(VENV)/.group-dist
	$(call checked_wheel,--sdist --strip $(MANYLINUX))
	$(if $(MANYLINUX),$(BIN)/auditwheel show build/$@/*.whl)
	mkdir -p dist
	cp build/$@/* dist

# Each of the two compiles everything anew. The git URL gives the last commit.
check-source: $(VENV)/.created
	rm -rf build/$@
	$(BIN)/maturin sdist --out build/$@
	$(BIN)/python tools/check_install.py build/$@/*.tar.gz 'git+file://$(CURDIR)'

check-floors: build $(VENV)/.group-uv
	PATH='$(abspath $(BIN))':"$$PATH" tools/check_floors.sh $(ARGS)

check-platforms: $(VENV)/.group-uv
	PATH='$(abspath $(BIN))':"$$PATH" tools/check_platforms.sh $(ARGS)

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
