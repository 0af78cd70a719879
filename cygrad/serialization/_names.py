"""What PyTorch calls cygrad's classes and functions, since a pickle refers to them by name."""

import functools
import importlib
from typing import Any

import cygrad
from cygrad._core import registry

Name = tuple[str, str]  # A module, and a qualified name in it.

# PyTorch's module, where that is not the public part of the class's own. Any path that reaches a
# class will unpickle it, but `safe_globals` there knows only this one.
_HOMES = {
    "amp.grad_scaler": "GradScaler",
    "autograd.graph": "disable_saved_tensors_hooks saved_tensors_hooks",
    "nn.modules.activation": "MultiheadAttention",
    "nn.modules.batchnorm": "LazyBatchNorm1d LazyBatchNorm2d LazyBatchNorm3d",
    "nn.modules.channelshuffle": "ChannelShuffle",
    "nn.modules.conv": "LazyConv1d LazyConv2d LazyConv3d LazyConvTranspose1d LazyConvTranspose2d "
    "LazyConvTranspose3d",
    "nn.modules.flatten": "Flatten Unflatten",
    "nn.modules.fold": "Fold Unfold",
    "nn.modules.instancenorm": "InstanceNorm1d InstanceNorm2d InstanceNorm3d LazyInstanceNorm1d "
    "LazyInstanceNorm2d LazyInstanceNorm3d",
    "nn.modules.linear": "LazyLinear",
    "nn.modules.pixelshuffle": "PixelShuffle PixelUnshuffle",
    "nn.modules.upsampling": "Upsample UpsamplingBilinear2d UpsamplingNearest2d",
    "utils.hooks": "RemovableHandle",
    **{f"optim.{name.lower()}": name for name in ("Adamax", "AdamW", "NAdam", "RAdam", "Rprop")},
    **{f"optim.{name.lower()}": name for name in ("Adadelta", "Adagrad", "ASGD", "RMSprop")},
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}
# Public modules that gather functions from private ones, with the prefix of their operators.
_GATHERING = {
    "": "",
    "nn.functional": "",
    "linalg": "linalg_",
    "special": "special_",
    "fft": "fft_",
}
_PRIVATE = {
    ("cygrad.nn.utils._weight_norms", "_WeightNormHook"): (
        "torch.nn.utils.weight_norm", "WeightNorm"
    ),
    ("cygrad.nn.utils._weight_norms", "_SpectralNormHook"): (
        "torch.nn.utils.spectral_norm", "SpectralNorm"
    ),
    # The two libraries pickle a generator in different forms.
    ("cygrad._core.tensor.generators", "Generator"): ("cygrad", "Generator"),
}  # fmt: skip
_LINEAR = ("torch.nn.modules.linear", "Linear")
_SYNONYMS = {
    ("torch.nn.modules.linear", "NonDynamicallyQuantizableLinear"): _LINEAR,
    ("torch.nn.modules.linear", "_LinearWithBias"): _LINEAR,
    ("torch._C", "TensorBase"): ("torch", "Tensor"),
    ("torch._C", "_TensorBase"): ("torch", "Tensor"),
}
_COMPILED = {"_nn": "nn.functional", "_linalg": "linalg", "_special": "special", "_fft": "fft"}


def is_ours(value: object) -> bool:
    # Under the launcher, the classes of tensors name `torch` as their home.
    home = str(getattr(value, "__module__", "")).partition(".")[0]
    return home == "cygrad" or (isinstance(value, type) and home == registry.printed_name)


def usual(module: str, name: str) -> Name:
    """The one form of a name that PyTorch has several of."""
    if module.startswith("torch._C.") and (home := _COMPILED.get(module.removeprefix("torch._C."))):
        return f"torch.{home}", name.removeprefix(_GATHERING[home])
    return _SYNONYMS.get((module, name), (module, name))


def name_in_files(value: Any) -> Name | None:
    """For a class or a function of cygrad, a name that `find` leads back to it from."""
    if not hasattr(value, "__name__"):
        return None
    own = value.__module__, getattr(value, "__qualname__", value.__name__)
    if own in _PRIVATE:
        return _PRIVATE[own]
    public = ".".join(["torch", *value.__module__.split(".")[1:]]).partition("._")[0]
    candidates = [(public, own[1])]
    if own[1] in _HOME_OF:
        candidates.insert(0, (f"torch.{_HOME_OF[own[1]]}", own[1]))
    for home, prefix in _GATHERING.items():
        candidates.append((f"torch.{home}".rstrip("."), value.__name__.removeprefix(prefix)))
    return next((each for each in candidates if find(*each) is value), None)


def find(module: str, name: str) -> Any:
    """cygrad's counterpart of something in `torch`, or None."""
    module, name = usual(module, name)
    if (module, name) == ("torch._C", "_VariableFunctionsClass"):
        return cygrad
    paths = [own for own, theirs in _PRIVATE.items() if theirs == (module, name)]
    if module == "torch.utils.hooks":
        paths.append(("cygrad._core.autograd.hooks", name))
    # Where the files of a package differ, the package itself has the name.
    parts = ["cygrad", *module.split(".")[1:]]
    paths += [(".".join(parts[:end]), name) for end in range(len(parts), len(parts) > 1, -1)]
    for path, attribute in paths:
        try:
            return functools.reduce(getattr, attribute.split("."), importlib.import_module(path))
        except AttributeError:
            continue
        except ModuleNotFoundError as error:
            if not path.startswith(error.name or "?"):
                raise
    return None
