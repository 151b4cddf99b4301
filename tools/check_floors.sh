#!/usr/bin/env bash
# Tests on the oldest Python, dependencies and extras that pyproject.toml allows, and checks the
# Rust with the oldest compiler that Cargo.toml allows. Arguments go to pytest.
# `make check-floors` runs it, after building the extension module.
set -euo pipefail
cd "$(dirname "$0")/.."
source tools/toolchains.sh

room=build/floors
uv venv --quiet --clear --python "$(floor_of requires-python pyproject.toml)" $room
# With --no-deps each gets its own floor, so two floors that exclude each other fail below.
uv pip compile --quiet --python $room pyproject.toml --all-extras --resolution lowest-direct \
    --no-deps --no-header --no-annotate >$room/floors.txt
cat $room/floors.txt
uv pip install --quiet --python $room --requirements $room/floors.txt --group test
PYTHONPATH=$PWD/python $room/bin/pytest -q -n auto "$@"

use_rust "$(floor_of rust-version Cargo.toml)"
cargo check --workspace --all-targets --locked
