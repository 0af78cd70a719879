"""Prepare this virtual environment for work on the checkout: develop.py build|EXTRA.

Unlike `pip install -e`, this compiles nothing, so `make build` stays the only build.
"""

import os
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def requirements(group: str) -> list[str]:
    config = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    groups = {"build": config["build-system"]["requires"]}
    groups |= config["project"]["optional-dependencies"]
    if group not in groups:
        sys.exit(f"no such group of requirements: {group}; choose from {', '.join(groups)}")
    return [*config["project"]["dependencies"], *groups[group]]


def main() -> int:
    if len(sys.argv) != 2 or sys.prefix == sys.base_prefix:
        sys.exit("usage: VENV/bin/python tools/develop.py build|EXTRA")
    wanted = requirements(sys.argv[1])
    print("installing", *wanted, flush=True)
    site = Path(sysconfig.get_path("purelib")).resolve()
    (site / "cygrad-checkout.pth").write_text(os.path.relpath(ROOT, site) + "\n", "utf-8")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    return subprocess.call([*pip, *wanted])


if __name__ == "__main__":
    sys.exit(main())
