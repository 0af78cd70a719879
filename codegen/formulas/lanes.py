"""How the CPU's loops run a formula in each compute type. See include/loops.h."""

import re
from collections.abc import Mapping

# The functions of `math::Quick` that may raise a doubt, and all of them.
_DOUBTING = {
    "float": {"sin", "cos", "tan", "fmod", "remainder", "floor_divide"}
    | {"lgamma", "digamma", "erfinv"},
    "complex": {"divide", "sgn", "sqrt", "exp", "log", "log2", "log10", "sigmoid"}
    | {"sin", "cos", "tan", "sinh", "cosh", "tanh"},
}
QUICK = _DOUBTING | {"complex": _DOUBTING["complex"] | {"abs", "angle", "multiply", "select"}}
# Any other function of complex numbers keeps a loop from vectorising, as the real ones below do.
_BRANCHLESS = {"conj", "real", "imag", "isnan", "isinf", "isfinite", "infinity", "not_a_number"}
_SCALAR_FLOAT = {"erfcx", "trigamma", "sinc", "i0", "i0e", "i1", "i1e", "ndtr", "ndtri"}
_SCALAR_FLOAT |= {"log_ndtr", "nextafter", "polygamma", "zeta", "igamma", "igammac"}
_CALL = re.compile(r"(?:cygrad::math::|quick\.)(\w+)\(")


class Lanes:
    """From the body of a formula for each kind, as written with the functions of `math::Quick`."""

    def __init__(self, bodies: Mapping[str, str]) -> None:
        self.quick_bodies: dict[str, str] = {}
        # The rows of `Kernel::loops`, with `{}` for the name of the loops.
        self.rows = ["CYGRAD_NO_LANE"] * 5
        if "int" in bodies:
            self.rows[0] = "CYGRAD_PLAIN_LANE({}, int64_t)"
        if "float" in bodies:
            self._add_reals(bodies["float"])
        if "complex" in bodies:
            self._add_complex(bodies["complex"])

    def _add_reals(self, body: str) -> None:
        called, manner = set(_CALL.findall(body)), "DIRECT"
        if called & _DOUBTING["float"]:
            self.quick_bodies["float"], manner = body, "GUARDED"
        width = "NARROW" if called & _SCALAR_FLOAT else "VECTOR"
        for row, real in (1, "float"), (2, "double"):
            self.rows[row] = f"CYGRAD_{width}_LANE({{}}, {real}, {manner})"

    def _add_complex(self, body: str) -> None:
        called, row = set(_CALL.findall(body)), "CYGRAD_PLAIN_LANE({}, NUMBER)"
        if called <= QUICK["complex"] | _BRANCHLESS:
            self.quick_bodies["complex"] = body
            manner = "GUARDED" if called & _DOUBTING["complex"] else "QUICK"
            row = f"CYGRAD_COMPLEX_LANE({{}}, NUMBER, {manner})"
        self.rows[3:] = [
            row.replace("NUMBER", f"cygrad::math::Complex<{real}>") for real in ("double", "float")
        ]
