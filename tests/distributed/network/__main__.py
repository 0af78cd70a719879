"""Run checks.py in a network of its own, which has no way out. Arguments go to pytest."""

import shutil
import subprocess
import sys
from pathlib import Path

# The user namespace spares the need for root. With that of processes, all end when pytest does.
APART = (
    "unshare", "--user", "--map-root-user", "--net", "--mount", "--uts",
    "--pid", "--fork", "--kill-child", "--mount-proc",
)  # fmt: skip
PROBE = ("ip", "link", "add", "name", "one", "type", "veth", "peer", "name", "other")


def main() -> int:
    if missing := [name for name in ("unshare", "ip", "sysctl") if not shutil.which(name)]:
        sys.exit(f"cluster-check needs Linux, and these on the path: {', '.join(missing)}")
    if subprocess.call([*APART, *PROBE]):
        sys.exit("cluster-check did not run: this machine refuses namespaces or veth links")
    checks = Path(__file__).with_name("checks.py")
    return subprocess.call([*APART, sys.executable, "-m", "pytest", "-q", checks, *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
