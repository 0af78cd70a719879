"""Logs for TensorBoard. This needs the `tensorboard` package, and images need `pillow`."""

import io
import socket
import time
import wave
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np
from tensorboard.compat.proto import event_pb2, summary_pb2
from tensorboard.plugins.hparams import summary_v2 as _hparams
from tensorboard.plugins.pr_curve import metadata as _pr_curve
from tensorboard.plugins.text import summary_v2 as _text
from tensorboard.summary.writer.event_file_writer import EventFileWriter
from tensorboard.util.tensor_util import make_tensor_proto

from cygrad import Tensor

__all__ = ["SummaryWriter"]
__dir__ = __all__.copy

_Summary = summary_pb2.Summary
_GROWING = 1e-12 * 1.1 ** np.arange(774)  # TensorBoard's usual edges, up to 1e20.
_EDGES = np.concatenate([-_GROWING[::-1], [0], _GROWING])


def _array(value: Any) -> Any:
    if isinstance(value, Tensor):
        return (value.double() if value.is_floating_point() else value).numpy(force=True)
    return np.asarray(value)


def _picture(images: Any, dataformats: str) -> Any:
    """Bytes by height, width and channel. A batch becomes a grid of up to eight columns."""
    images, layout = _array(images), dataformats.upper()
    if images.ndim != len(layout) or len(set(layout)) != len(layout) or set(layout) - set("NHWC"):
        raise ValueError(f"images of shape {images.shape} do not fit the format {dataformats!r}")
    absent = "".join(letter for letter in "NHWC" if letter not in layout)
    images = images[(None,) * len(absent)].transpose([(absent + layout).index(c) for c in "NHWC"])
    if images.dtype != np.uint8:
        images = (images.astype(np.float32) * 255).clip(0, 255).astype(np.uint8)
    images = images.repeat(3, -1) if images.shape[-1] == 1 else images
    count, height, width, channels = images.shape
    columns = min(count, 8)
    padded = np.pad(images, [(0, -count % columns), (0, 0), (0, 0), (0, 0)])
    grid = padded.reshape(-1, columns, height, width, channels).swapaxes(1, 2)
    return grid.reshape(-1, columns * width, channels)


class SummaryWriter:
    """Writes events to a folder, by default a new one under `runs`.

    Events from `purge_step` on, which a crashed run has left there, are hidden.
    """

    def __init__(
        self,
        log_dir: Any = None,
        comment: str = "",
        purge_step: int | None = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        filename_suffix: str = "",
    ) -> None:
        name = f"{time.strftime('%b%d_%H-%M-%S')}_{socket.gethostname()}{comment}"
        self.log_dir = str(log_dir or Path("runs", name))
        self._options = max_queue, flush_secs, filename_suffix
        self._writers: dict[str, Any] = {}
        self._writer(self.log_dir)
        if purge_step is not None:
            start = event_pb2.SessionLog(status=event_pb2.SessionLog.START)
            self._send(purge_step, None, file_version="brain.Event:2")
            self._send(purge_step, None, session_log=start)

    def _writer(self, folder: str) -> Any:
        if folder not in self._writers:
            self._writers[folder] = EventFileWriter(folder, *self._options)
        return self._writers[folder]

    def _send(self, step: Any, walltime: float | None, folder: str = "", **content: Any) -> None:
        event = event_pb2.Event(wall_time=time.time() if walltime is None else walltime, **content)
        if step is not None:
            event.step = int(step)
        self._writer(f"{self.log_dir}/{folder}" if folder else self.log_dir).add_event(event)

    def _log(
        self, tag: str, step: Any, walltime: float | None, folder: str = "", **value: Any
    ) -> None:
        self._send(
            step, walltime, folder, summary=_Summary(value=[_Summary.Value(tag=tag, **value)])
        )

    def get_logdir(self) -> str:
        """The folder."""
        return self.log_dir

    def add_scalar(
        self,
        tag: str,
        scalar_value: Any,
        global_step: int | None = None,
        walltime: float | None = None,
        new_style: bool = False,
        double_precision: bool = False,
    ) -> None:
        """Log a number. In the `new_style` it is stored as a tensor, which may be of doubles."""
        number = float(_array(scalar_value).item())
        if not new_style:
            self._log(tag, global_step, walltime, simple_value=number)
            return
        tensor = make_tensor_proto(np.array(number, "d" if double_precision else "f"))
        metadata = {"plugin_data": {"plugin_name": "scalars"}}
        self._log(tag, global_step, walltime, tensor=tensor, metadata=metadata)

    def add_scalars(
        self,
        main_tag: str,
        tag_scalar_dict: Mapping[str, Any],
        global_step: int | None = None,
        walltime: float | None = None,
    ) -> None:
        """Log several numbers to one plot, each as a run of its own."""
        for tag, value in tag_scalar_dict.items():
            folder, number = f"{main_tag.replace('/', '_')}_{tag}", float(_array(value).item())
            self._log(main_tag, global_step, walltime, folder, simple_value=number)

    def add_histogram(
        self,
        tag: str,
        values: Any,
        global_step: int | None = None,
        bins: Any = "tensorflow",
        walltime: float | None = None,
        max_bins: int | None = None,
    ) -> None:
        """Log how values are spread. `bins` may also be anything that NumPy's `histogram` takes."""
        values = _array(values).astype(float).ravel()
        is_usual = isinstance(bins, str) and bins == "tensorflow"
        counts, edges = np.histogram(values, _EDGES if is_usual else bins)
        if max_bins is not None and (group := -(-len(counts) // max_bins)) > 1:
            starts = np.arange(0, len(counts), group)
            counts, edges = np.add.reduceat(counts, starts), np.append(edges[starts], edges[-1])
        if not counts.any():
            raise ValueError(f"the histogram {tag!r} would be empty")
        first, last = np.flatnonzero(counts)[[0, -1]]
        histogram = {
            "min": values.min(), "max": values.max(), "num": len(values), "sum": values.sum(),
            "sum_squares": values @ values,
            # Only upper edges are stored, so an empty bin supplies the lowest.
            "bucket_limit": edges[first : last + 2], "bucket": [0, *counts[first : last + 1]],
        }  # fmt: skip
        self._log(tag, global_step, walltime, histo=histogram)

    def add_image(
        self,
        tag: str,
        img_tensor: Any,
        global_step: int | None = None,
        walltime: float | None = None,
        dataformats: str = "CHW",
    ) -> None:
        """Log a picture of bytes, or of values from 0 to 1."""
        from PIL import Image  # noqa: PLC0415

        picture, file = _picture(img_tensor, dataformats), io.BytesIO()
        Image.fromarray(picture).save(file, "PNG")
        image = dict(zip(("height", "width", "colorspace"), picture.shape, strict=True))
        self._log(
            tag, global_step, walltime, image=image | {"encoded_image_string": file.getvalue()}
        )

    def add_images(
        self,
        tag: str,
        img_tensor: Any,
        global_step: int | None = None,
        walltime: float | None = None,
        dataformats: str = "NCHW",
    ) -> None:
        """Log a batch of pictures as a grid."""
        self.add_image(tag, img_tensor, global_step, walltime, dataformats)

    def add_figure(
        self,
        tag: str,
        figure: Any,
        global_step: int | None = None,
        close: bool = True,
        walltime: float | None = None,
    ) -> None:
        """Log a figure of Matplotlib, or a list of them, as a picture."""
        from matplotlib import pyplot  # noqa: PLC0415
        from matplotlib.backends.backend_agg import FigureCanvasAgg  # noqa: PLC0415

        pictures = []
        for each in figure if isinstance(figure, list) else [figure]:
            canvas = FigureCanvasAgg(each)
            canvas.draw()
            pictures.append(np.array(canvas.buffer_rgba())[..., :3])
            if close:
                pyplot.close(each)
        self.add_image(tag, np.stack(pictures), global_step, walltime, "NHWC")

    def add_audio(
        self,
        tag: str,
        snd_tensor: Any,
        global_step: int | None = None,
        sample_rate: int = 44100,
        walltime: float | None = None,
    ) -> None:
        """Log one channel of sound, with values from -1 to 1."""
        samples, file = np.atleast_1d(_array(snd_tensor).squeeze()), io.BytesIO()
        if samples.ndim != 1:
            raise ValueError(f"expected one channel of sound, but got the shape {samples.shape}")
        with wave.open(file, "wb") as sound:
            sound.setparams((1, 2, sample_rate, 0, "NONE", ""))
            sound.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())
        audio = {
            "sample_rate": sample_rate, "num_channels": 1, "length_frames": len(samples),
            "encoded_audio_string": file.getvalue(), "content_type": "audio/wav",
        }  # fmt: skip
        self._log(tag, global_step, walltime, audio=audio)

    def add_text(
        self,
        tag: str,
        text_string: str,
        global_step: int | None = None,
        walltime: float | None = None,
    ) -> None:
        """Log text, which TensorBoard reads as Markdown."""
        summary = _text.text_pb(f"{tag}/text_summary", [text_string])
        self._send(global_step, walltime, summary=summary)

    def add_pr_curve(
        self,
        tag: str,
        labels: Any,
        predictions: Any,
        global_step: int | None = None,
        num_thresholds: int = 127,
        weights: Any = None,
        walltime: float | None = None,
    ) -> None:
        """Log precision against recall, from true labels and predicted probabilities."""
        truth, weight = _array(labels).astype(float), 1.0 if weights is None else _array(weights)
        places = np.floor(_array(predictions) * (num_thresholds - 1)).astype(int).ravel()
        hits, alarms = (
            np.bincount(places, (share * weight).ravel(), num_thresholds)[::-1].cumsum()[::-1]
            for share in (truth, 1 - truth)
        )
        precision, recall = hits / np.maximum(hits + alarms, 1e-7), hits / max(hits[0], 1e-7)
        rows = np.stack([hits, alarms, alarms[0] - alarms, hits[0] - hits, precision, recall])
        metadata = _pr_curve.create_summary_metadata("", "", num_thresholds)
        tensor = make_tensor_proto(rows.astype(np.float32))
        self._log(tag, global_step, walltime, tensor=tensor, metadata=metadata)

    def add_hparams(
        self,
        hparam_dict: Mapping[str, Any],
        metric_dict: Mapping[str, Any],
        hparam_domain_discrete: Mapping[str, Sequence[Any]] | None = None,
        run_name: str | None = None,
        global_step: int | None = None,
    ) -> None:
        """Log a choice of hyperparameters with its results, as a run of its own."""
        folder, domains = run_name or str(time.time()), hparam_domain_discrete or {}
        for summary in _hparam_summaries(hparam_dict, metric_dict, domains):
            self._send(global_step, None, folder, summary=summary)
        for tag, value in metric_dict.items():
            self._log(tag, global_step, None, folder, simple_value=float(_array(value).item()))
        self._writers.pop(f"{self.log_dir}/{folder}").close()

    def add_graph(
        self,
        model: Any,
        input_to_model: Any = None,
        verbose: bool = False,
        use_strict_trace: bool = True,
    ) -> NoReturn:
        """Raises, since that needs a traced program."""
        raise NotImplementedError("cygrad lacks the tracing that add_graph needs")

    def _get_file_writer(self) -> "_FileWriter":
        return _FileWriter(self)

    def flush(self) -> None:
        """Wait until all events are in their files."""
        for writer in self._writers.values():
            writer.flush()

    def close(self) -> None:
        """Flush and close the files. A later event opens new ones."""
        while self._writers:
            self._writers.popitem()[1].close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


class _FileWriter:
    """Takes ready-made summaries, which is how Lightning logs its hyperparameters."""

    def __init__(self, writer: SummaryWriter) -> None:
        self._writer = writer

    def add_summary(self, summary: Any, global_step: Any = None, walltime: Any = None) -> None:
        self._writer._send(global_step, walltime, summary=summary)


def _hparam_summaries(
    hparam_dict: Mapping[str, Any],
    metric_dict: Mapping[str, Any],
    hparam_domain_discrete: Mapping[str, Sequence[Any]] | None = None,
) -> tuple[Any, Any, Any]:
    """The experiment, and the start and the end of one session of it."""
    from tensorboard.plugins.hparams import api_pb2, metadata, plugin_data_pb2  # noqa: PLC0415

    values = {
        name: value.item() if isinstance(value, Tensor) else value
        for name, value in hparam_dict.items()
        if value is not None
    }
    domains = {k: _hparams.Discrete(v) for k, v in (hparam_domain_discrete or {}).items()}
    experiment = _hparams.hparams_config_pb(
        [_hparams.HParam(name, domains.get(name)) for name in values],
        [_hparams.Metric(tag) for tag in metric_dict],
    )
    ending = plugin_data_pb2.HParamsPluginData(session_end_info={"status": api_pb2.STATUS_SUCCESS})
    end = _Summary.Value(
        tag=metadata.SESSION_END_INFO_TAG, metadata=metadata.create_summary_metadata(ending)
    )
    return experiment, _hparams.hparams_pb(values), _Summary(value=[end])
