"""Install each wheel, sdist or git URL into a fresh environment, and run smoke.py there."""

import argparse
import os
import subprocess
import tempfile
import venv
from pathlib import Path

SMOKE = Path(__file__).with_name("smoke.py").resolve()


def check(package: str) -> None:
    print(f"Installing {package}", flush=True)
    with tempfile.TemporaryDirectory() as room:
        builder = venv.EnvBuilder(with_pip=True, symlinks=os.name == "posix")
        builder.create(room)
        paths = builder.ensure_directories(room)
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        install = [paths.env_exe, "-m", "pip", "install", "--quiet", "--no-compile"]
        if package.endswith(".whl"):
            # A wheel must need neither Rust nor any other compiler.
            environment["PATH"] = paths.bin_path
            install.append("--only-binary=:all:")
        subprocess.run([*install, package], env=environment, check=True)
        subprocess.run([paths.env_exe, SMOKE], cwd=room, env=environment, check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="+")
    for package in parser.parse_args().packages:
        check(package)
