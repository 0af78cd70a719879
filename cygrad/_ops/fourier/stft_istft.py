"""The short-time Fourier transform and its inverse."""

from cygrad._core.dispatch.host import require, warn
from cygrad._core.registry import ops
from cygrad._core.tensor.tensor import Tensor
from cygrad._ops.decompositions.matrices import check_inexact
from cygrad._ops.fourier.ffts import resized
from cygrad._ops.views.strided import unfold_backward

# Where the overlapping squared windows sum to less, the signal cannot be recovered.
_LEAST_COVER = 1e-11
_GAPS = (
    "istft: the windows leave samples uncovered (window overlap add min is zero), so the signal "
    "cannot be recovered"
)


def _framing(
    name: str, like: Tensor, n_fft: int, hop: int | None, width: int | None, window: Tensor | None
) -> tuple[int, int, Tensor]:
    """The hop, the window's own length, and the window in the middle of a frame."""
    hop, width = n_fft // 4 if hop is None else hop, n_fft if width is None else width
    if hop <= 0 or not 0 < width <= n_fft:
        raise RuntimeError(
            f"{name}: expected hop_length > 0 and 0 < win_length <= n_fft, but got "
            f"hop_length={hop}, win_length={width} and n_fft={n_fft}"
        )
    if window is None:
        window = ops.ones(width, dtype=like.dtype.to_real(), device=like.device)
    if window.shape != (width,):
        raise RuntimeError(
            f"{name}: expected a 1D window of win_length={width}, but got {list(window.shape)}"
        )
    if width < n_fft:
        window = resized(ops.cat([window.new_zeros((n_fft - width) // 2), window]), 0, n_fft)
    return hop, width, window


def _padded(signal: Tensor, amount: int, mode: str) -> Tensor:
    return ops.pad(signal.unsqueeze(-2), (amount, amount), mode).squeeze(-2)


def stft(
    signal: Tensor,
    n_fft: int,
    hop: int | None,
    width: int | None,
    window: Tensor | None,
    center: bool,
    pad_mode: str,
    normalized: bool,
    onesided: bool | None,
    return_complex: bool | None,
    align_to_window: bool | None,
) -> Tensor:
    check_inexact("stft", signal)
    if signal.ndim not in (1, 2):
        raise RuntimeError(f"stft: expected a 1D or 2D tensor, but got {signal.ndim}D")
    hop, width, window = _framing("stft", signal, n_fft, hop, width, window)
    is_complex = signal.is_complex() or window.is_complex()
    if return_complex is None and not is_complex:
        raise RuntimeError("stft requires the return_complex parameter be given for real inputs")
    if onesided and is_complex:
        raise RuntimeError("stft: Cannot have onesided output if window or input is complex")
    if center and align_to_window is not None:
        raise RuntimeError("stft: align_to_window can only be set when center is False")
    if center:
        signal = _padded(signal, n_fft // 2, pad_mode)
    if n_fft > signal.shape[-1]:
        raise RuntimeError(f"stft: n_fft={n_fft} exceeds the signal's length, {signal.shape[-1]}")
    if align_to_window:
        before = (n_fft - width) // 2
        signal = ops.pad(signal, (before, n_fft - width - before))
    transform = ops.fft_fft if is_complex or onesided is False else ops.fft_rfft
    frames = signal.unfold(-1, n_fft, hop) * window
    spectrum = transform(frames, norm="ortho" if normalized else None).mT
    return ops.view_as_real(spectrum) if return_complex is False else spectrum


def _overlap_add(frames: Tensor, hop: int) -> Tensor:
    *batch, count, size = frames.shape
    return unfold_backward(frames, (*batch, size + hop * (count - 1)), len(batch), size, hop)


def istft(
    spectrum: Tensor,
    n_fft: int,
    hop: int | None,
    width: int | None,
    window: Tensor | None,
    center: bool,
    normalized: bool,
    onesided: bool | None,
    length: int | None,
    return_complex: bool,
) -> Tensor:
    if not spectrum.is_complex() or spectrum.ndim not in (2, 3) or spectrum.numel() == 0:
        raise RuntimeError(
            "istft requires a complex 2D or 3D tensor that is not empty, as stft gives"
        )
    hop, width, window = _framing("istft", spectrum, n_fft, hop, width, window)
    bins, count = spectrum.shape[-2:]
    onesided = bins != n_fft if onesided is None else onesided
    if bins != (n_fft // 2 + 1 if onesided else n_fft):
        raise RuntimeError(f"istft: {bins} frequencies do not fit n_fft={n_fft} and {onesided=}")
    if hop > width or (length is not None and length <= 0):
        raise RuntimeError("istft: expected hop_length <= win_length, and a positive length")
    if onesided if return_complex else window.is_complex():
        raise RuntimeError(
            "istft: a complex window needs return_complex=True, which needs a two-sided input"
        )
    transform = ops.fft_ifft if return_complex else ops.fft_irfft
    frames = transform(spectrum.mT, n_fft, norm="ortho" if normalized else None)
    signal = _overlap_add(frames * window, hop)
    cover = _overlap_add((window * window).expand(count, n_fft), hop)
    start = n_fft // 2 if center else 0
    end = signal.shape[-1] - start if length is None else start + length
    if end > signal.shape[-1]:
        warn("istft: the signal is shorter than length, so zeros fill it", stacklevel=2)
    require(~(cover.detach()[start:end].abs() < _LEAST_COVER), RuntimeError, _GAPS, waits=True)
    return resized(signal[..., start:end] / cover[start:end], -1, end - start)
