"""Libraries for training loops, metrics, graphs, nested batches, images and attribution."""

import tempfile
from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from tools.libraries._common import Results, descend, initialised, noise, with_gradients


def _classifier() -> Any:
    return initialised(nn.Sequential(nn.Linear(8, 32), nn.Tanh(), nn.Linear(32, 2)))


def _batches(count: int, seed: int = 0) -> Any:
    x = noise(count, 8, seed=seed)
    return DataLoader(TensorDataset(x, (x[:, 0] * x[:, 1] > 0).long()), 32)


def pytorch_lightning() -> Results:
    lightning: Any = import_module("pytorch_lightning")

    class Task(lightning.LightningModule):
        def __init__(self) -> None:
            super().__init__()
            self.net, self.example_input_array = _classifier(), noise(4, 8)

        def forward(self, x: Any) -> Any:
            return self.net(x)

        def training_step(self, batch: Any, index: int) -> Any:
            return nn.functional.cross_entropy(self(batch[0]), batch[1])

        def validation_step(self, batch: Any, index: int) -> None:
            self.log("loss", self.training_step(batch, index))

        def configure_optimizers(self) -> Any:
            optimizer = torch.optim.Adam(self.parameters(), lr=0.02)
            return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 5, 0.5)]

    with tempfile.TemporaryDirectory() as folder:
        trainer = lightning.Trainer(
            max_epochs=15, accelerator="cpu", enable_progress_bar=False, gradient_clip_val=1.0,
            logger=lightning.loggers.TensorBoardLogger(folder),
        )  # fmt: skip
        trainer.fit(Task(), _batches(512), _batches(128, 1))
        again = Task.load_from_checkpoint(trainer.checkpoint_callback.best_model_path)
    flops = lightning.utilities.model_summary.ModelSummary(again).total_flops
    yield "fit", [trainer.callback_metrics["loss"], again(noise(2, 8)), torch.tensor(flops)]


def accelerate() -> Results:
    library = import_module("accelerate")
    accelerator, model = library.Accelerator(cpu=True, gradient_accumulation_steps=2), _classifier()
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
    model, optimizer, batches = accelerator.prepare(model, optimizer, _batches(512))
    for _ in range(10):
        for x, y in batches:
            with accelerator.accumulate(model):
                accelerator.backward(nn.functional.cross_entropy(model(x), y))
                optimizer.step()
                optimizer.zero_grad()
    with tempfile.TemporaryDirectory() as folder:
        accelerator.save_state(folder)
        initialised(model)
        accelerator.load_state(folder)
    yield "loop", list(model.parameters())


def torchmetrics() -> Results:
    tm, task = import_module("torchmetrics"), {"task": "multiclass", "num_classes": 5}
    kinds = tm.Accuracy, tm.F1Score, tm.AUROC, tm.CalibrationError
    classes = tm.MetricCollection([kind(**task) for kind in kinds])
    values = tm.MetricCollection([tm.R2Score(), tm.PearsonCorrCoef(), tm.SpearmanCorrCoef()])
    ssim = import_module("torchmetrics.image").StructuralSimilarityIndexMeasure(data_range=1.0)
    for seed in range(40):
        (logits, errors), (image, grain) = noise(2, 64, 5, seed=seed), noise(2, 2, 1, 24, 24)
        classes(logits.softmax(1), (logits + errors).argmax(1))
        values.update(logits[:, 0] + errors[:, 0], logits[:, 0])
        ssim.update(image.sigmoid(), (image + 0.3 * grain).sigmoid())
    yield "metrics", [*classes.compute().values(), *values.compute().values(), ssim.compute()]


def torch_geometric() -> Results:
    pyg, rng = import_module("torch_geometric"), np.random.default_rng(0)
    graphs = [
        pyg.data.Data(
            x=noise(12, 6, seed=i) + 0.3 * (i % 2), y=torch.tensor([i % 2]),
            edge_index=pyg.utils.to_undirected(torch.from_numpy(rng.integers(0, 12, (2, 24)))),
        )
        for i in range(48)
    ]  # fmt: skip
    layers = [pyg.nn.GCNConv(6, 16), pyg.nn.GATConv(16, 8, heads=2), pyg.nn.SAGEConv(16, 2)]
    model = initialised(nn.ModuleList(layers))
    optimizer, losses = torch.optim.Adam(model.parameters(), lr=0.01), []
    for _ in range(25):
        for batch in pyg.loader.DataLoader(graphs, batch_size=16):
            state = batch.x
            for layer in model:
                state = layer(state.tanh(), batch.edge_index)
            scores = pyg.nn.global_mean_pool(state, batch.batch)
            losses.append(descend(optimizer, nn.functional.cross_entropy(scores, batch.y)))
    yield "graphs", losses


def tensordict() -> Results:
    library, layers = import_module("tensordict"), import_module("tensordict.nn")
    data = torch.stack([
        library.TensorDict({"x": noise(16, 8, seed=i), "next": {"y": noise(16, 2, seed=i)}}, [16])
        for i in range(8)
    ]).reshape(-1)  # fmt: skip
    model = layers.TensorDictModule(_classifier(), ["x"], [("next", "guess")])
    optimizer, losses = torch.optim.Adam(model.parameters(), lr=0.01), []
    for step in range(200):
        batch = model(data[noise(128, seed=step).argsort()[:32]])["next"]
        losses.append(descend(optimizer, (batch["guess"] - batch["y"]).square().mean()))
    yield "training", [*losses, torch.cat([data[:4], data[-4:] * 2])["x"]]
    weights = library.TensorDict.from_module(model.module)
    with (weights * 2).to_module(model.module):
        yield "swapped weights", [model.module(noise(2, 8))]


def kornia() -> Results:
    library = import_module("kornia")
    filters, geometry = library.filters, library.geometry
    image = noise(2, 3, 32, 32).sigmoid().requires_grad_()
    warp = torch.eye(3) + 0.01 * noise(2, 3, 3, seed=1)
    steps = {
        "blur": lambda: filters.gaussian_blur2d(image, (5, 5), (1.5, 1.5)),
        "median": lambda: filters.median_blur(image, (3, 3)),
        "sobel": lambda: filters.sobel(image),
        "canny": lambda: filters.canny(image)[0],
        "hsv": lambda: library.color.rgb_to_hsv(image),
        "lab": lambda: library.color.rgb_to_lab(image),
        "rotate": lambda: geometry.rotate(image, torch.tensor([20.0, -35.0])),
        "warp": lambda: geometry.warp_perspective(image, warp, (24, 24)),
        "pyramid": lambda: geometry.pyrdown(image),
        "dilation": lambda: library.morphology.dilation(image, torch.ones(3, 3)),
        "harris": lambda: library.feature.harris_response(image),
        "ssim": lambda: library.losses.ssim_loss(image, image.flip(0), 5),
    }
    for name, step in steps.items():
        result = step()
        yield name, [result, *torch.autograd.grad(result.square().sum(), image)]
    points = noise(1, 8, 2)
    yield (
        "homography",
        [geometry.find_homography_dlt(points, geometry.transform_points(warp[:1], points))],
    )


def captum() -> Results:
    attr = import_module("captum.attr")
    model = initialised(nn.Sequential(
        nn.Conv2d(1, 4, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(36, 3),
    ))  # fmt: skip
    x = noise(2, 1, 8, 8).requires_grad_()
    for name in (
        "Saliency",
        "IntegratedGradients",
        "DeepLift",
        "GuidedBackprop",
        "FeatureAblation",
    ):
        yield name, [getattr(attr, name)(model).attribute(x, target=1)]
    for name in ("LayerConductance", "LayerGradCam", "LayerIntegratedGradients"):
        yield name, [getattr(attr, name)(model, model[0]).attribute(x, target=1)]
    yield "Occlusion", [attr.Occlusion(model).attribute(x, (1, 3, 3), target=1)]
    yield "model", with_gradients(model(x).sum(), model)
