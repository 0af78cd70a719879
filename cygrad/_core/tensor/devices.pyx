"""Names of devices, and the back end behind each."""

cimport cython

import importlib
import reprlib
import threading

from cygrad._core.dispatch cimport modes

from cygrad._backends.cpu.backend import backend as cpu_backend

# Libraries compare devices with these. No tensor can be on one.
cdef tuple ONLY_NAMED = ("mps", "xpu", "xla", "hpu", "mtia")

cdef object brief = reprlib.Repr()  # Cuts a vast list short, but not an object's name.
brief.maxother = 200


@cython.final
@cython.binding(False)
cdef class device:
    """device(type, index=None)\n--\n
    Where a tensor's memory is: `device("cpu")`, `device("cuda:1")` or `device("cuda", 1)`.

    `type` is "cpu", "cuda" or "meta", and `index` is the number of a GPU, or None. A tensor on
    "meta" has a shape and a dtype, but no memory.
    """

    def __cinit__(self, type, index=None):
        if isinstance(type, int):
            type = f"cuda:{type}"
        elif not isinstance(type, (str, device)):
            shown = brief.repr(type)
            raise TypeError(f"a device is named by a string or an index, not by {shown}")
        kind, colon, number = str(type).partition(":")
        if kind not in ("cpu", "cuda", "meta") and kind not in ONLY_NAMED:
            raise RuntimeError(f"Expected a device of type cpu, cuda or meta, but got {type!r}")
        if colon:
            if index is not None or not (number.isascii() and number.isdigit()):
                raise RuntimeError(f"Invalid device string: {type!r}")
            index = int(number)
        elif index is not None and (not isinstance(index, int) or index < 0):
            shown = brief.repr(index)
            raise RuntimeError(f"Device index must be an integer, not negative, but got {shown}")
        self.type = kind
        self.index = index

    def __str__(self):
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self):
        index = "" if self.index is None else f", index={self.index}"
        return f"device(type={self.type!r}{index})"

    def __eq__(self, other):
        if not isinstance(other, device):
            return NotImplemented
        return self.type == (<device>other).type and self.index == (<device>other).index

    def __hash__(self):
        return hash((self.type, self.index))

    def __reduce__(self):
        return device, (str(self),)

    def __enter__(self):
        """Be this thread's default device until the block ends."""
        heed_defaults()
        defaults.blocks += (self,)
        return self

    def __exit__(self, *error):
        defaults.blocks = defaults.blocks[:-1]


class Defaults(threading.local):
    def __init__(self):
        self.chosen, self.blocks = host, ()  # A tuple, since the threads of replicas share it.


host = device("cpu")
host._backend = cpu_backend
meta = device("meta")
cdef dict in_use = {"cpu": host}
defaults = Defaults()
cdef bint default_was_set = False  # Spares other programs the thread-local lookup.
cdef object keep_eager = None


cdef int heed_defaults() except -1:
    """From now on a call without a device differs between threads and blocks."""
    global default_was_set, keep_eager
    if not default_was_set:  # That module imports this one.
        keep_eager = importlib.import_module("cygrad._core.dispatch.host").keep_eager
        default_was_set = True
        modes.epoch += 1
    return 0


class Current(threading.local):
    gpu = 0  # The index that plain "cuda" stands for. Each replica of a model has its own.


current = Current()


cdef device resolve(object spec):
    """The live device that a name, an index, a `device` or None stands for."""
    cdef device found
    if spec is None:
        if not default_was_set:
            return host
        keep_eager("it depends on the default device")
        spec = defaults.blocks[-1] if defaults.blocks else defaults.chosen
    if type(spec) is device and (<device>spec)._backend is not None:
        return <device>spec
    if type(spec) is str:
        if spec in in_use:
            return <device>in_use[spec]
        if spec == "cuda":
            return resolve(f"cuda:{current.gpu}")
    if type(spec) is device and (<device>spec).type == "cpu":
        return host
    found = device(spec)
    if found.type == "cpu":
        return host
    if found.type == "meta":
        meta._backend = importlib.import_module("cygrad._backends.meta").backend
        return <device>in_use.setdefault("meta", meta)
    if found.type != "cuda":
        raise RuntimeError(f"cygrad lacks the device {found}: tensors are on cpu, cuda or meta")
    if found.index is None:
        found.index = current.gpu
    name = str(found)
    if name not in in_use:
        found._backend = importlib.import_module("cygrad._backends.cuda").backend(found.index)
        in_use.setdefault(name, found)
    if type(spec) is str:
        in_use[spec] = in_use[name]
    return <device>in_use[name]


def resolve_device(spec):
    """The live device that a name, an index, a `device` or None stands for."""
    return resolve(spec)


cdef device named(object spec):
    return host if spec is None else device(spec)


def set_default_device(device):
    """Where this thread's factories put tensors when no `device` is given. None means the CPU."""
    defaults.chosen = named(device)
    heed_defaults()


def get_default_device():
    """Where this thread's factories put tensors when no `device` is given."""
    return resolve(None)
