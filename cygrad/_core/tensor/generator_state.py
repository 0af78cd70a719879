"""A generator's state as bytes. The CPU's has PyTorch's layout, so states pass between the two."""

import hashlib
import struct
from typing import Any

_WORDS = 624
# The seed, the words left plus 1, whether it is seeded, the next word's place, the words, and the
# normal that waits with its flag.
_CPU = struct.Struct(f"<QiiQ{_WORDS}Q8xd8xi12x")
_POSITION = struct.Struct(f"={_WORDS}IIId")  # What the CPU's stream saves and restores.
_CUDA, _CUDA_TAG = struct.Struct("<8sQQ"), b"Philox\0\1"
_SFC64, _SFC64_TAG = struct.Struct("<8sQ48x"), b"SFC64\0\0\1"  # In checkpoints of format 1.


def encode(kind: str, seed: int, state: Any) -> bytes:
    if kind == "cuda":
        return _CUDA.pack(_CUDA_TAG, seed, state.counter)
    *words, used, has_spare, spare = _POSITION.unpack(state.save())
    return _CPU.pack(seed, _WORDS + 1 - used, 1, used % _WORDS, *words, spare, has_spare)


def _refusal(kind: str) -> RuntimeError:
    return RuntimeError(
        f"this is not the state of a {kind} generator; states do not carry over from another kind "
        "of device, or from PyTorch's GPUs"
    )


def decode_cuda(data: bytes, backend: Any) -> tuple[int, Any]:
    """The seed, and a new state for the back end."""
    if len(data) != _CUDA.size or not data.startswith(_CUDA_TAG):
        raise _refusal("cuda")
    _, seed, counter = _CUDA.unpack(data)
    return seed, type(backend.random_state(seed))(seed, counter)


def decode_cpu(data: bytes) -> tuple[int, bytes]:
    """The seed, and a position for the stream."""
    if len(data) == _SFC64.size and data.startswith(_SFC64_TAG):
        # That stream is gone. Its whole state seeds this one, so different ones stay different.
        words = struct.unpack(f"<{_WORDS}I", hashlib.shake_128(data).digest(4 * _WORDS))
        return _SFC64.unpack(data)[1], _POSITION.pack(*words, _WORDS, False, 0)
    if len(data) != _CPU.size:
        raise _refusal("cpu")
    seed, left, seeded, _, *rest, spare, has_spare = _CPU.unpack(data)
    # Of the first word only the top bit goes on, and zeros would stay zeros for ever.
    is_alive = rest[0] >> 31 or any(rest[1:])
    if not (seeded and 1 <= left <= _WORDS and is_alive and max(rest) < 1 << 32):
        raise _refusal("cpu")
    return seed, _POSITION.pack(*rest, _WORDS + 1 - left, has_spare != 0, spare)
