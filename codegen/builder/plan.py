"""The steps that make one extension module: translate, compile, link."""

import sys
from dataclasses import dataclass
from pathlib import Path

from .extensions import Extension
from .steps import Step, depfile, draft, file_hash
from .toolchain import TRANSLATOR_VERSIONS, Toolchain

STEPS = Path("build", sys.implementation.cache_tag)  # Their records and their outputs.
_TRANSLATOR = Path(__file__).resolve().with_name("translate.py")
# Guesses for a first build, which only decide what starts first.
_SECONDS_PER_PYX_BYTE = 3e-4
_SECONDS_PER_CPP_FILE = 20.0


@dataclass(frozen=True)
class Chain:
    """Steps that run in order, and end in one object file."""

    steps: tuple[Step, ...]
    guessed_seconds: float

    def expected_seconds(self) -> float:
        return sum(step.last_seconds() or 0 for step in self.steps) or self.guessed_seconds


@dataclass(frozen=True)
class Plan:
    name: str
    chains: tuple[Chain, ...]  # They are independent of each other.
    link: Step

    @property
    def translation(self) -> Step:
        return self.chains[0].steps[0]


@dataclass(frozen=True)
class Planner:
    root: Path
    toolchain: Toolchain
    include: tuple[Path, ...]

    def plan(self, extension: Extension) -> Plan:
        translation = self._translate(extension)
        main = translation, self._compile(extension, translation.output, "module")
        size = (self.root / extension.pyx).stat().st_size
        chains = [Chain(main, size * _SECONDS_PER_PYX_BYTE)]
        for source in extension.sources:
            step = self._compile(extension, source, source.as_posix().replace("/", "."))
            chains.append(Chain((step,), _SECONDS_PER_CPP_FILE))
        objects = tuple(chain.steps[-1].output for chain in chains)
        return Plan(extension.name, tuple(chains), self._link(extension, objects))

    def _translate(self, extension: Extension) -> Step:
        stem = _folder(extension) / "translate"
        output = _folder(extension) / "module.cpp"
        arguments = _words(extension.name, extension.pyx, draft(output), depfile(stem))
        return Step(
            self.root,
            (sys.executable, "-P", str(_TRANSLATOR), *arguments),
            "\0".join([TRANSLATOR_VERSIONS, *arguments, str(file_hash(_TRANSLATOR))]),
            (extension.pyx, extension.pyx.with_suffix(".pxd")),
            output,
            stem,
        )

    def _compile(self, extension: Extension, source: Path, label: str) -> Step:
        stem = _folder(extension) / label
        output = Path(f"{stem}.o")
        command = _words(
            *self.toolchain.compiler,
            *self.toolchain.compile_flags,
            *(f"-I{folder}" for folder in (*self.include, extension.pyx.parent)),
            *("-MMD", "-MF", depfile(stem), "-c", source, "-o", draft(output)),
        )
        located = (*command, *self.toolchain.system_includes)
        return Step(self.root, located, self._key(*command), (source,), output, stem)

    def _link(self, extension: Extension, objects: tuple[Path, ...]) -> Step:
        command = _words(
            *self.toolchain.compiler,
            *self.toolchain.link_flags,
            *objects,
            *(f"-l{library}" for library in extension.libraries),
            *("-o", draft(extension.binary)),
        )
        stem = _folder(extension) / "link"
        return Step(self.root, command, self._key(*command), objects, extension.binary, stem)

    def _key(self, *words: str) -> str:
        return "\0".join([self.toolchain.versions, *words])


def _folder(extension: Extension) -> Path:
    return STEPS / extension.name


def _words(*words: str | Path) -> tuple[str, ...]:
    return tuple(map(str, words))
