"""Batches of sequences of different lengths: padded, or packed with no padding."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Self

import cygrad
from cygrad import Tensor

__all__ = [
    "PackedSequence", "invert_permutation", "pack_padded_sequence", "pack_sequence",
    "pad_packed_sequence", "pad_sequence", "unpack_sequence", "unpad_sequence",
]  # fmt: skip
__dir__ = __all__.copy


class _Packed(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


class PackedSequence(_Packed):
    """The elements of all sequences in order of time, the longest sequence first at each time.

    `batch_sizes` counts the sequences that reach each time, and stays on the host.
    """

    def __new__(
        cls,
        data: Tensor,
        batch_sizes: Tensor,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> Self:
        if batch_sizes.is_cuda:
            raise ValueError("batch_sizes should always be on CPU")
        if unsorted_indices is None:
            unsorted_indices = invert_permutation(sorted_indices)
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    def to(
        self,
        *args: Any,
        device: Any = None,
        dtype: Any = None,
        non_blocking: bool = False,
        copy: bool = False,
        memory_format: Any = None,
    ) -> Self:
        """Move or cast the data, as `Tensor.to`."""
        data = self.data.to(
            *args,
            device=device,
            dtype=dtype,
            non_blocking=non_blocking,
            copy=copy,
            memory_format=memory_format,
        )
        orders = (None if each is None else each.to(data.device) for each in self[2:])
        return self if data is self.data else type(self)(data, self.batch_sizes, *orders)

    def cpu(self) -> Self:
        """Move the data to the host."""
        return self.to("cpu")

    def cuda(self, device: Any = None) -> Self:
        """Move the data to a GPU."""
        return self.to("cuda" if device is None else device)

    def half(self) -> Self:
        """Cast the data to float16."""
        return self.to(cygrad.float16)

    def float(self) -> Self:
        """Cast the data to float32."""
        return self.to(cygrad.float32)

    def double(self) -> Self:
        """Cast the data to float64."""
        return self.to(cygrad.float64)

    def long(self) -> Self:
        """Cast the data to int64."""
        return self.to(cygrad.int64)

    @property
    def is_cuda(self) -> bool:
        """Whether the data is on a GPU."""
        return self.data.is_cuda


def invert_permutation(permutation: Tensor | None) -> Tensor | None:
    """The indices that undo a permutation."""
    return None if permutation is None else permutation.argsort()


def _below(counts: Tensor, limit: int) -> Tensor:
    """A mask whose row i has `counts[i]` leading trues."""
    return cygrad.arange(limit, device=counts.device) < counts.unsqueeze(1)


def pack_padded_sequence(
    input: Tensor,
    lengths: Tensor | Sequence[int],
    batch_first: bool = False,
    enforce_sorted: bool = True,
) -> PackedSequence:
    """Pack a padded batch. With `enforce_sorted`, lengths must already descend."""
    lengths = cygrad.as_tensor(lengths, device="cpu").long()
    input = input.transpose(0, 1) if batch_first else input
    if lengths.shape != input.shape[1:2] or lengths.numel() == 0:
        raise RuntimeError(
            f"Expected one length for each of the {input.shape[1]} sequences, and at least one, "
            f"but got lengths of shape {tuple(lengths.shape)}"
        )
    if lengths.min() <= 0 or lengths.max() > len(input):
        raise RuntimeError(f"Every length has to be greater than 0, and at most {len(input)}")
    order = None
    if not enforce_sorted:
        lengths, order = lengths.sort(descending=True, stable=True)
        order = order.to(input.device)
    elif (lengths[1:] > lengths[:-1]).any():
        raise RuntimeError(
            "`lengths` must be sorted in decreasing order when `enforce_sorted` is True"
        )
    present = _below(lengths, int(lengths[0])).T
    times, rows = present.nonzero().to(input.device).unbind(1)
    return PackedSequence(
        input[times, rows if order is None else order[rows]], present.sum(1), order
    )


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The padded batch in its first order, and the lengths."""
    data, batch_sizes, order, inverse = sequence
    length = len(batch_sizes) if total_length is None else total_length
    if length < len(batch_sizes):
        raise ValueError(
            f"total_length is {length}, but the longest sequence has {len(batch_sizes)}"
        )
    present = _below(batch_sizes, int(batch_sizes[0]))
    times, rows = present.nonzero().to(data.device).unbind(1)
    padding = data.new_full((length, present.shape[1], *data.shape[1:]), padding_value)
    padded = padding.index_put((times, rows if order is None else order[rows]), data)
    lengths = present.sum(0) if inverse is None else present.sum(0)[inverse.cpu()]
    return padded.transpose(0, 1) if batch_first else padded, lengths


def pad_sequence(
    sequences: Iterable[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Stack sequences, each padded on the "right" or "left" to the length of the longest."""
    sequences = list(sequences)
    if not sequences:
        raise RuntimeError("received an empty list of sequences")
    if padding_side not in ("left", "right"):
        raise ValueError(f"padding_side must be 'left' or 'right', not {padding_side!r}")
    first, longest = sequences[0], max(map(len, sequences))
    padding = first.new_full((longest, *first.shape[1:]), padding_value)
    order = 1 if padding_side == "right" else -1
    padded = [
        cygrad.cat([each.to(first.dtype), padding[len(each) :]][::order]) for each in sequences
    ]
    return cygrad.stack(padded, 0 if batch_first else 1)


def unpad_sequence(
    padded_sequences: Tensor, lengths: Tensor, batch_first: bool = False
) -> list[Tensor]:
    """The sequences of a padded batch, each cut to its length."""
    rows = padded_sequences.unbind(0 if batch_first else 1)
    return [row[: int(length)].clone() for row, length in zip(rows, lengths, strict=True)]


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack a list of sequences."""
    lengths = [len(each) for each in sequences]
    return pack_padded_sequence(pad_sequence(sequences), lengths, enforce_sorted=enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """The list of sequences in a packed batch."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences))
