"""The CUDA back end. `cygrad.cuda.is_available()` says whether it can run here."""

from cygrad._core.settings import get_float32_matmul_precision, set_float32_matmul_precision

__all__ = ["is_built", "matmul"]
__dir__ = __all__.copy


class _Matmul:
    """Two more spellings of `set_float32_matmul_precision`."""

    @property
    def allow_tf32(self) -> bool:
        return get_float32_matmul_precision() != "highest"

    @allow_tf32.setter
    def allow_tf32(self, allowed: bool) -> None:
        set_float32_matmul_precision("high" if allowed else "highest")

    @property
    def fp32_precision(self) -> str:
        return "tf32" if self.allow_tf32 else "ieee"

    @fp32_precision.setter
    def fp32_precision(self, name: str) -> None:
        if name not in ("tf32", "ieee", "none"):
            raise RuntimeError(f"fp32_precision must be 'tf32', 'ieee' or 'none', not {name!r}")
        self.allow_tf32 = name == "tf32"


matmul = _Matmul()


def is_built() -> bool:
    """Whether the CUDA back end is included. It always is, since it compiles on first use."""
    return True
