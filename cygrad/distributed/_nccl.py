"""Finding out, together, whether the ranks of a group can use NCCL."""

import importlib
import pickle
import socket
import warnings
from typing import Any

import cygrad
from cygrad.distributed._channel import Channel
from cygrad.distributed._pickles import all_gather_bytes
from cygrad.distributed._routes import NcclRoute


def load() -> Any:
    """`cupy.cuda` if it has a working NCCL, and otherwise None."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # CuPy warns where the library is missing.
            nccl = importlib.import_module("cupy.cuda.nccl")
    except ImportError:
        return None
    return importlib.import_module("cupy.cuda") if nccl.available else None


def connect(channel: Channel, device: cygrad.device) -> NcclRoute | None:
    """None unless every rank has NCCL, and a GPU to itself as NCCL demands."""
    cuda, gpu, unique_id = load(), None, b""
    if cuda is not None:
        gpu = socket.gethostname(), cuda.Device(device.index).pci_bus_id
        unique_id = cuda.nccl.get_unique_id() if channel.data.rank == 0 else b""
    what = "its first collective on a GPU"
    offers = list(
        map(pickle.loads, all_gather_bytes(channel, what, pickle.dumps((gpu, unique_id))))
    )
    gpus = {each for each, _ in offers}
    if None in gpus or len(gpus) < len(offers):
        return None
    return NcclRoute(channel, device, cuda, offers[0][1])
