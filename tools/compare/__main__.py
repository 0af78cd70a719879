"""Compare cygrad with the installed PyTorch: python -m tools.compare [PART [ARGUMENT...]].

Each module in this folder is a part. Its `main()` prints differences and returns 1 if any matter.
"""

import importlib
import sys
from pathlib import Path


def main() -> int:
    parts = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py"))
    if len(sys.argv) > 1:
        if sys.argv[1] not in parts:
            sys.exit(f"no such part: {sys.argv[1]}; choose from {', '.join(parts)}")
        parts = [sys.argv.pop(1)]
    failed = []
    for part in parts:
        print(f"== {part} ==", flush=True)
        if importlib.import_module(f"tools.compare.{part}").main():
            failed.append(part)
    if failed:
        print(f"failed: {', '.join(failed)}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
