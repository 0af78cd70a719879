"""The command line of `python -m cygrad`."""

import os
import sys

from cygrad._launcher.info import describe
from cygrad._launcher.session import variables

USAGE = """\
usage: python -m cygrad [--compile] [Python's options] (script.py | -m module | -c code | -) ...
       python -m cygrad --info

Runs a program with `torch` answered by cygrad, in its libraries and worker processes too.
--compile follows all of it, as CYGRAD_COMPILE=always does.
--info prints the version, instruction set, BLAS, threads and the state of CUDA."""


def main(arguments: list[str]) -> int:
    if arguments in (["--info"], ["-h"], ["--help"]):
        print(describe() if arguments == ["--info"] else USAGE)
        return 0
    before, launcher = _split(sys.orig_argv[1:])
    after, program = _split(arguments)
    compiles = "--compile" in after
    after = [each for each in after if each != "--compile"]
    options = before + after
    if unknown := [each for each in after if each.startswith("--")]:
        return _refuse(f"{unknown[0]} cannot be used here\n{USAGE}")
    if not program:
        return _refuse(f"no program was named\n{USAGE}")
    if "".join(launcher[: len(launcher) - len(arguments)]) != "-mcygrad":
        return _refuse(
            "the launcher replaces its process, so it cannot run inside another program. Put it "
            "first, as in: python -m cygrad -m cProfile script.py"
        )
    if "-S" in options:
        return _refuse("-S switches off the site module, which the launcher needs")
    environment = dict(os.environ)
    if compiles and environment.get("CYGRAD_COMPILE") != "never":
        environment["CYGRAD_COMPILE"] = "always"
    if "-I" in options or "-E" in options:
        # These would hide PYTHONPATH, so their effect is reached in another way.
        environment = {k: v for k, v in environment.items() if not k.startswith("PYTHON")}
        options += ["-s", "-P"] if "-I" in options else []
        options = [each for each in options if each not in ("-I", "-E")]
    try:
        environment |= variables(environment.get("PYTHONPATH"))
    except RuntimeError as error:
        return _refuse(str(error))
    os.execve(sys.executable, [sys.executable, *options, *program], environment)


def _refuse(reason: str) -> int:
    print(f"cygrad: {reason}", file=sys.stderr)
    return 2


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """Python's own options, one to a word, and the program with its arguments."""
    options, rest = [], list(arguments)
    while rest and rest[0].startswith("-") and rest[0] not in ("-", "--"):
        word = rest.pop(0)
        if word.startswith("--"):
            options.append(word)
            if word == "--check-hash-based-pycs" and rest:
                options.append(rest.pop(0))
            continue
        for place, letter in enumerate(word[1:], 1):
            if letter in "cm":
                return options, [f"-{word[place:]}", *rest]
            if letter in "WX":
                value = word[place + 1 :] or (rest.pop(0) if rest else "")
                options.append(f"-{letter}{value}")
                break
            options.append(f"-{letter}")
    return options, rest
