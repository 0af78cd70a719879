"""`SummaryWriter`, read back by TensorBoard."""

import pytest

import cygrad


def test_tensorboard_reads_what_is_written(tmp_path):
    reading = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    from cygrad.utils.tensorboard import SummaryWriter

    with SummaryWriter(tmp_path) as writer:
        writer.add_scalar("loss", cygrad.tensor(0.5, requires_grad=True), 3)
        writer.add_histogram("weights", cygrad.tensor([0.0, 1, 1, 4]), bins=2)
        writer.add_images("pictures", cygrad.rand(10, 1, 3, 4))
        writer.add_text("note", "<b>")
        writer.add_hparams({"lr": 0.1}, {"score": 2}, run_name="trial")
    events = reading.EventAccumulator(str(tmp_path)).Reload()
    assert [(each.step, each.value) for each in events.Scalars("loss")] == [(3, 0.5)]
    histogram = events.Histograms("weights")[0].histogram_value
    assert (histogram.bucket, histogram.bucket_limit) == ([0, 3, 1], [0, 2, 4])
    assert [(each.height, each.width) for each in events.Images("pictures")] == [(6, 32)]
    assert events.Tensors("note/text_summary")[0].tensor_proto.string_val == [b"<b>"]
    assert reading.EventAccumulator(str(tmp_path / "trial")).Reload().Scalars("score")[0].value == 2
