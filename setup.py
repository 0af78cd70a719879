"""Hands the compiling to codegen.build. The project's metadata is in pyproject.toml."""

import shutil
import sys
import sysconfig
from pathlib import Path

from setuptools import Distribution, find_packages, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py
from setuptools.errors import CompileError

ROOT = Path(__file__).resolve().parent
CODEGEN = "cygrad_codegen"  # Installed, `codegen` would claim too general a name.


def not_shipped(_folder: str, names: list[str]) -> list[str]:
    """Sources that have been compiled, and what was built for another Python."""
    ours = sysconfig.get_config_var("EXT_SUFFIX")
    endings = ("__pycache__", ".pyx", ".cpp", ".so", ".new")
    return [name for name in names if name.endswith(endings) and not name.endswith(ours)]


class CompiledDistribution(Distribution):
    """The modules are unknown until the table has been read, so none is declared."""

    def has_ext_modules(self) -> bool:
        return True


class BuildPython(build_py):
    def run(self) -> None:
        if not self.editable_mode:
            # An earlier build may have left files whose sources are gone.
            for package in ("cygrad", CODEGEN):
                shutil.rmtree(Path(self.build_lib, package), ignore_errors=True)
        super().run()


class BuildModules(build_ext):
    def run(self) -> None:
        sys.path.insert(0, str(ROOT))
        from codegen.build import PACKAGE, TABLE, build, copy_project  # noqa: PLC0415
        from codegen.builder.errors import BuildError  # noqa: PLC0415

        # A wheel is built in a copy: pip's Cython and NumPy need not be those of the checkout.
        root = ROOT if self.inplace else copy_project(ROOT, "wheel", borrow=True)
        try:
            build(root)
        except BuildError as error:
            raise CompileError(str(error)) from None
        if not self.inplace:
            target = Path(self.build_lib)
            shutil.copytree(
                root / PACKAGE, target / PACKAGE, ignore=not_shipped, dirs_exist_ok=True
            )
            (target / CODEGEN).mkdir(exist_ok=True)
            shutil.copyfile(root / TABLE, target / CODEGEN / TABLE)


setup(
    packages=[
        *find_packages(include=["cygrad", "cygrad.*"], exclude=["cygrad._generated*"]),
        CODEGEN,
        *(f"{CODEGEN}.{name}" for name in find_packages("codegen")),
    ],
    package_dir={"cygrad": "cygrad", CODEGEN: "codegen"},
    package_data={CODEGEN: ["templates/**/*"]},
    include_package_data=False,
    distclass=CompiledDistribution,
    cmdclass={"build_py": BuildPython, "build_ext": BuildModules},
)
