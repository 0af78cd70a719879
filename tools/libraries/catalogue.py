"""The libraries that are checked. Each is installed with what is listed, and nothing else."""

from typing import NamedTuple


class Library(NamedTuple):
    program: str
    summary: str
    requirements: str  # The first is the library itself.
    tolerance: float = 1e-6


_GP = "gpytorch==1.15.2 linear-operator==0.6.1"
_TQDM = "tqdm==4.70.2"
_METRICS = "torchmetrics==1.9.0 lightning-utilities==0.15.3"
_BOARD = "tensorboard==2.22.0 absl-py==2.5.1 protobuf==7.37.1"
_HUB = (
    f"huggingface-hub==2.8.0 {_TQDM} click==8.5.1 httpx2==2.18.4 anyio==4.17.0 httpcore2==2.18.4 "
    "idna==3.22 truststore==0.10.5 h11==0.16.0"
)
_TRANSFORMERS = f"transformers==5.27.1 regex==2026.12.32 tokenizers==0.23.3 {_HUB}"
_ACCELERATE = "accelerate==1.16.0 psutil==7.2.2"
_PLOTS = (
    "matplotlib==3.11.2 contourpy==1.3.3 cycler==0.12.1 fonttools==4.69.1 kiwisolver==1.5.1 "
    "pillow==13.0.0 pyparsing==3.3.4"
)
_GEOMETRIC = (
    f"torch-geometric==2.8.1 psutil==7.2.2 pyparsing==3.3.4 requests==2.34.2 {_TQDM} xxhash==4.1.0 "
    "charset-normalizer==3.5.3 idna==3.22 urllib3==2.8.1 certifi==2026.10.19.post1"
)
_BOTORCH = "botorch==0.18.1 multipledispatch==1.0.0 pyre-extensions==0.0.32 typing-inspect==0.9.0"

LIBRARIES = [
    Library("language:transformers", "Training a small Llama; generating", _TRANSFORMERS, 1e-4),
    Library("language:distilgpt2", "DistilGPT2's weights; generating", _TRANSFORMERS, 1e-4),
    Library("language:smollm2", "SmolLM2-135M in bfloat16; generating", _TRANSFORMERS, 1e-2),
    Library("language:peft", "LoRA; merging", f"peft==0.22.0 {_ACCELERATE} {_TRANSFORMERS}", 1e-4),
    Library("training:accelerate", "Accumulating; saving a run", f"{_ACCELERATE} {_HUB}"),
    Library(
        "training:pytorch_lightning", "`Trainer.fit` with TensorBoard; reloading",
        f"pytorch-lightning==2.6.6 {_TQDM} {_METRICS} {_BOARD}",
    ),
    Library("training:torchmetrics", "8 metrics", _METRICS),
    Library("training:torch_geometric", "GCN, GAT and SAGE layers", _GEOMETRIC),
    Library("training:tensordict", "Training; other weights", "tensordict==0.16.2 pyvers==0.2.3"),
    Library("training:kornia", "13 operations on images", "kornia==0.10.0 kornia-rs==0.2.0"),
    Library("training:captum", "9 methods of attribution", f"captum==0.9.0 {_TQDM} {_PLOTS}"),
    Library("probability:gpytorch", "An exact Gaussian process", _GP),
    Library("probability:botorch", "A fit; 2 acquisition functions", f"{_BOTORCH} {_GP}", 1e-4),
    Library("probability:pyro", "SVI and NUTS", f"pyro-ppl==1.9.2 pyro-api==0.1.2 {_TQDM}", 0.03),
    Library("probability:opacus", "Private training in 3 modes", f"opacus==1.6.0 {_TQDM}"),
    Library("arrays:array_api_compat", "scikit-learn and SciPy", "array-api-compat==1.16.0"),
    Library("arrays:autoray", "Factorisations", "autoray==0.11.0"),
    Library("arrays:opt_einsum", "A contraction", "opt-einsum==3.4.0"),
    Library("numerics:torchdiffeq", "9 solvers with adjoints; an event", "torchdiffeq==0.2.5"),
    Library("numerics:torchsde", "4 solvers with adjoints", "torchsde==0.2.6 trampoline==0.1.2"),
    Library("numerics:zuko", "11 kinds of flow", "zuko==1.6.0"),
    Library("numerics:nflows", "Affine, linear and spline layers", f"nflows==0.14 {_PLOTS}"),
    Library("numerics:pytorch_minimize", "8 methods", "pytorch-minimize==0.1.0"),
    Library(
        "numerics:torch_optimizer", "28 optimisers", "torch-optimizer==0.3.0 pytorch-ranger==0.1.1"
    ),
    Library("numerics:lion_pytorch", "Both Python forms", "lion-pytorch==0.2.5"),
    Library("numerics:einops", "The functions and layers", "einops==0.8.2"),
    Library("numerics:torchinfo", "A summary", "torchinfo==1.8.0"),
]  # fmt: skip
