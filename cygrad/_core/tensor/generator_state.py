"""A generator's state as bytes: 64-bit words that name the stream, its seed and its position."""

import struct
from typing import Any

_TAGS = {"cpu": b"SFC64\0\0\1", "cuda": b"Philox\0\1"}
_LAYOUTS = {"cpu": "<8sQ4Q?7xI4x", "cuda": "<8sQQ"}


def encode(kind: str, seed: int, state: Any) -> bytes:
    if kind == "cuda":
        return struct.pack(_LAYOUTS[kind], _TAGS[kind], seed, state.counter)
    fields = state.bit_generator.state
    spare = fields["has_uint32"], fields["uinteger"]  # Half of a word that was drawn already.
    return struct.pack(_LAYOUTS[kind], _TAGS[kind], seed, *fields["state"]["state"], *spare)


def decode(kind: str, data: bytes, backend: Any) -> tuple[int, Any]:
    """The seed, and a new state for the back end."""
    if len(data) != struct.calcsize(_LAYOUTS[kind]) or not data.startswith(_TAGS[kind]):
        raise RuntimeError(
            f"this is not the state of a {kind} generator of cygrad; states do not carry over from "
            "PyTorch or from another kind of device"
        )
    _, seed, *position = struct.unpack(_LAYOUTS[kind], data)
    state = backend.random_state(seed)
    if kind == "cuda":
        return seed, type(state)(seed, *position)
    fields = state.bit_generator.state
    fields["state"]["state"][:] = position[:4]
    fields["has_uint32"], fields["uinteger"] = position[4:]
    state.bit_generator.state = fields
    return seed, state
