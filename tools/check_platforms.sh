#!/usr/bin/env bash
# From x86-64 Linux: tests the kernels for ARM under qemu, and type-checks the Rust for Windows and
# macOS. Arguments go to pytest, in place of its tests. `make check-platforms` runs it.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/toolchains.sh

RUST=1.94
PYTHON=3.13
ARM=aarch64-unknown-linux-gnu
CHECKED=(x86_64-pc-windows-msvc aarch64-apple-darwin)
SYSROOT=/usr/aarch64-linux-gnu
# The statistical tests and the very largest matrices are too slow under emulation.
SLOW_RUST_TESTS=(random::tests finer_panels)
SLOW_PYTHON_TESTS='large_residuals and not 700'
KERNEL_TESTS=(
    tests/linalg/test_{sizes,factors,blocks,eigen}.py
    tests/distributions/test_kernels.py
    tests/spectral/test_perturbation.py
    tests/graphical/test_complete.py
    tests/package/test_runtime.py::test_draws_are_those_of_this_stream_version
    tests/simulation/test_released_checkpoints.py
)

room=$PWD/build/platforms
python=$room/bin/python

# Leaves an ARM Python at $python, which has this checkout's package and the tests' libraries.
make_arm_python() {
    local home=$PWD/build/toolchains/python-$PYTHON-arm
    if have micromamba; then
        from_conda_forge "$home" --platform linux-aarch64 --no-pyc "python=$PYTHON"
    else
        uv python install --no-bin --install-dir "$home" "cpython-$PYTHON-linux-aarch64-gnu"
        home=$(printf '%s\n' "$home/cpython-$PYTHON".*-linux-aarch64-gnu | tail -n 1)
    fi
    uv pip install --quiet --target "$room/libraries" --python-version $PYTHON \
        --python-platform aarch64-manylinux_2_28 --only-binary :all: --requirements pyproject.toml \
        pytest pytest-xdist mpmath networkx pandas
    rm -rf "$room/package"
    mkdir -p "$room/package" "$room/bin"
    cp -R python/covara "$room/package"
    cp "$CARGO_TARGET_DIR/$ARM/release/lib_core.so" "$room/package/covara/_core.abi3.so"
    # With -0, sys.executable is this script, so that the processes it starts are emulated too.
    cat >"$python" <<END
#!/bin/sh
export PYTHONHOME='$home' PYTHONPATH='$room/package:$room/libraries':"\$PYTHONPATH"
exec qemu-aarch64 -L $SYSROOT -0 "\$0" '$home/bin/python$PYTHON' "\$@"
END
    chmod +x "$python"
}

if ! { have qemu-aarch64 && have aarch64-linux-gnu-gcc && [[ -f $SYSROOT/lib/libc.so ]]; }; then
    fail "needs qemu and an ARM linker. On Debian or Ubuntu:" \
        "apt-get install qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross"
fi
use_rust $RUST $ARM "${CHECKED[@]}"
cargo check --workspace --locked "${CHECKED[@]/#/--target=}"

export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L $SYSROOT"
cargo build --release --workspace --locked --target $ARM
cargo test --release --workspace --locked --target $ARM --tests -- "${SLOW_RUST_TESTS[@]/#/--skip=}"

make_arm_python
(($#)) || set -- "${KERNEL_TESTS[@]}"
OPENBLAS_NUM_THREADS=1 "$python" -m pytest -q -n auto -k "not ($SLOW_PYTHON_TESTS)" "$@"
