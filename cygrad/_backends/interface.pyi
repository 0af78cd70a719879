from typing import Any, NamedTuple

class Backend:
    def array_module(self) -> Any: ...
    def random_state(self, seed: int) -> Any: ...

class AllocationError(RuntimeError, MemoryError): ...

class DTypeRow(NamedTuple):
    name: str
    kind: int
    itemsize: int
    stored: str
    digits: int
    exponent_bits: int
    is_signed: bool
    word: str

def numpy_dtype(code: int) -> Any: ...

DTYPE_ROWS: tuple[DTypeRow, ...]
NUMPY_DTYPES: tuple[Any, ...]
LANES: tuple[int, ...]
