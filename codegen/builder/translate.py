"""Runs Cython on one module, and lists the files that it read in the format of `cc -MMD`.

The builder runs this as a script: translate.py MODULE PYX OUTPUT DEPFILE.
"""

import gc
import sys
from pathlib import Path
from typing import Any

DIRECTIVES = {
    "language_level": 3,
    "binding": True,
    # A class switches `binding` off, since Cython's own methods do not check the type of `self`.
    # These give CPython's methods their signatures.
    "embedsignature": True,
    "embedsignature.format": "clinic",
    "auto_pickle": False,
    "annotation_typing": False,
    # Without quoted source, most edits to a .pxd leave the C++ of its users as it was.
    "emit_code_comments": False,
}


def main(module: str, pyx: str, output: str, depfile: str) -> int:
    gc.disable()  # The syntax tree lives until exit, so collecting only costs time.
    from Cython.Compiler import Main, Options  # noqa: PLC0415

    read: set[str] = set()

    def note_source(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and str(arguments[0]).endswith((".pyx", ".pxd", ".pxi")):
            read.add(str(arguments[0]))

    # Cython's own scan for dependencies works on text, and misses some forms of cimport.
    sys.addaudithook(note_source)
    options = Options.CompilationOptions(
        Options.default_options,
        cplus=True,
        c_line_in_traceback=False,
        compiler_directives=DIRECTIVES,
        include_path=["."],
        output_file=output,
    )
    result = Main.compile_single(pyx, options, module)
    escaped = (name.replace("$", "$$").replace(" ", "\\ ") for name in sorted(read))
    Path(depfile).write_text(f"{module}: {' '.join(escaped)}\n", encoding="utf-8")
    return int(result.num_errors > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
