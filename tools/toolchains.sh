# shellcheck shell=bash
# Gets the toolchains that the checks need, and changes no default of the machine's.

fail() {
    echo "$(basename "$0"): $*" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

# from_conda_forge FOLDER ARGUMENT...: makes an environment, unless the same call made it before.
from_conda_forge() {
    local folder=$1
    shift
    [[ -f $folder/.request && $(<"$folder/.request") == "$*" ]] && return
    rm -rf "$folder"
    micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@"
    echo "$*" >"$folder/.request"
}

# use_rust VERSION TARGET...: makes `cargo` that version, with these targets' standard libraries.
use_rust() {
    local version=$1 folder=$PWD/build/toolchains/rust-$1
    shift
    if have micromamba; then
        from_conda_forge "$folder" "rust=$version" "${@/#/rust-std-}"
        PATH=$folder/bin:$PATH
    elif have rustup; then
        rustup toolchain install "$version" --profile minimal --no-self-update "${@/#/--target=}"
        export RUSTUP_TOOLCHAIN=$version
    else
        fail "needs rustup or micromamba, to get Rust $version"
    fi
    # Cargo would otherwise replace the usual toolchain's files.
    export CARGO_TARGET_DIR=$PWD/target/rust-$version
    # No interpreter is asked, since the stable ABI is the same for all.
    export PYO3_NO_PYTHON=1 PYO3_BUILD_EXTENSION_MODULE=1
    cargo --version
}

# floor_of KEY FILE: the version in a line such as `requires-python = ">=3.11"`.
floor_of() {
    sed -n "s/^$1 = \"[>=]*\(.*\)\"$/\1/p" "$2"
}
