"""Generators, and the draws that every sampler is built on."""

cimport cython
from cpython.object cimport PyObject

import copy
import os
import threading
import weakref

from cygrad._backends.interface cimport (
    BITS, COMPLEX64, FLOAT16, FLOAT32, INT64, NORMAL, RANDOM, UINT8, UNIFORM, Distribution, Launch,
    Word, basic,
)
from cygrad._core.dispatch cimport modes, watch
from cygrad._core.dispatch.launch cimport add, begin, launch
from cygrad._core.tensor.conversion cimport dtype_code, from_data
from cygrad._core.tensor.devices cimport device as Device, resolve
from cygrad._core.tensor.dtypes cimport default_code, dtype_of, real_code
from cygrad._core.tensor.factories cimport deliver, make
from cygrad._core.tensor.tensor cimport Tensor
from cygrad._core.transforms.levels cimport allocate_batch, lower

from cygrad._core.registry import ops

cdef tuple DRAW_NAMES = ("uniform_", "normal_", "random_")  # In the order of `Distribution`.


class Defaults(threading.local):
    """All threads share these two dicts, but one that runs a replica swaps in its own."""

    generators = {}
    first_seeds = {}  # By device type: the seed for generators that do not exist yet.


cdef object defaults = Defaults()
cdef object living = weakref.WeakSet()


cdef object entropy():
    return int.from_bytes(os.urandom(8), "little")


@cython.binding(False)
cdef class Generator:
    """Generator(device="cpu")\n--\n
    A stream of random numbers for one `device`.
    """

    cdef readonly Device device
    cdef object first_seed
    cdef object state  # Made on first use, which spares other programs importing numpy.random.
    cdef object __weakref__

    def __cinit__(self, device="cpu"):
        self.device = resolve(device)
        self.first_seed = 67280421310721
        living.add(self)

    def manual_seed(self, seed):
        """Restart the stream from `seed`, and return the generator."""
        seed = int(seed)
        if not -(1 << 63) <= seed < 1 << 64:
            raise ValueError(f"a seed must fit in 64 bits, but got {seed}")
        self.first_seed = seed % (1 << 64)
        self.state = None
        return self

    def seed(self):
        """Restart the stream from a seed that the system chooses, and return it."""
        return self.manual_seed(entropy()).initial_seed()

    def initial_seed(self):
        """The seed that the stream started from."""
        return self.first_seed

    def get_state(self):
        """The stream's position, as a tensor of bytes that `set_state` takes."""
        from cygrad._core.tensor.generator_state import encode

        data = encode(self.device.type, self.first_seed, self._stream)
        return from_data(list(data), dtype_of(UINT8), "cpu")

    def set_state(self, new_state):
        """Go to a position that `get_state` gave, and return the generator."""
        from cygrad._core.tensor.generator_state import decode

        if not isinstance(new_state, Tensor) or new_state.dtype is not dtype_of(UINT8):
            raise TypeError("a generator's state must be a tensor of uint8")
        data = bytes(new_state.flatten().tolist())
        self.first_seed, self.state = decode(self.device.type, data, self.device._backend)
        return self

    def clone_state(self):
        """A new generator at the same position."""
        return Generator(self.device).set_state(self.get_state())

    def __reduce__(self):
        return Generator, (str(self.device),), self.get_state()

    def __setstate__(self, state):
        self.set_state(state)

    @property
    def _stream(self):
        if self.state is None:
            self.state = self.device._backend.random_state(self.first_seed)
        return self.state

    def _snapshot(self):
        bits = getattr(self.state, "bit_generator", None)  # Copying NumPy's whole is slow.
        return self.first_seed, copy.copy(self.state) if bits is None else bits.state

    def _restore(self, snapshot):
        self.first_seed, state = snapshot
        if type(state) is dict:
            self._stream.bit_generator.state = state
        else:
            self.state = copy.copy(state)


def unlock_generators():
    """A thread that was drawing holds its generator's lock, and is not in a forked child."""
    for generator in living:
        if (bits := getattr((<Generator>generator).state, "bit_generator", None)) is not None:
            bits.lock._at_fork_reinit()


os.register_at_fork(after_in_child=unlock_generators)


def default_generator_of(device):
    cdef Device place = resolve(device)
    cdef dict generators = defaults.generators
    if place not in generators:
        seed = defaults.first_seeds.get(place.type)
        made = Generator(place).manual_seed(entropy() if seed is None else seed)
        generators.setdefault(place, made)
    return generators[place]


def swap_defaults(dict generators not None, dict first_seeds not None):
    """Set this thread's default generators and first seeds, and return those before."""
    before = defaults.generators, defaults.first_seeds
    defaults.generators, defaults.first_seeds = generators, first_seeds
    return before


def default_generators():
    return dict(defaults.generators)


def first_seeds_by_type():
    return defaults.first_seeds


def seed_device_type(str kind, seed):
    """Seed the default generator of every device of one type, without starting any."""
    defaults.first_seeds[kind] = Generator().manual_seed(seed).initial_seed()
    for place, generator in list(defaults.generators.items()):
        if place.type == kind:
            generator.manual_seed(seed)


cdef tuple independent_levels():
    """The open levels of `vmap` whose elements each get their own random numbers."""
    if any([level.randomness == "error" for level in modes.callbacks.levels]):
        raise RuntimeError(
            "vmap: called random operation while in randomness error mode. Pass "
            "randomness='same' or randomness='different' to vmap, or draw outside it."
        )
    return tuple([level for level in modes.callbacks.levels if level.randomness == "different"])


cdef Tensor draw(Distribution kind, Tensor out, object generator):
    _span = watch.span(DRAW_NAMES[<int>kind], out)
    cdef Device device = out.storage.device
    cdef Generator source = <Generator?>(
        default_generator_of(device) if generator is None else generator
    )
    if source.device is not device:
        raise RuntimeError(
            f"Expected a '{device.type}' device type for generator but found '{source.device.type}'"
        )
    cdef Tensor whole = out
    cdef Launch work
    cdef Word word
    if modes.batching_was_used and (levels := independent_levels()):
        out = allocate_batch(out, levels)
        whole = lower(out, levels)
    word.integer = kind
    begin(&work, basic(RANDOM), &word, 1)
    work.object = <PyObject*>source
    add(&work, whole)
    launch(&work, device)
    return out


cdef Tensor sample(Distribution kind, tuple sizes, size, dtype, device, generator):
    cdef int code = dtype_code(dtype, default_code())
    if code < FLOAT16:
        raise NotImplementedError(f"this sampler is not implemented for {dtype_of(code)}")
    cdef Tensor out = make(sizes, size, code, device)
    if code == FLOAT16:
        wide = draw(kind, make((out.shape,), None, FLOAT32, device), generator)
        # Rounding to the nearest could give 1.
        return (wide.mul_(2048).floor_().div_(2048) if kind == UNIFORM else wide).half()
    if code < COMPLEX64:
        return draw(kind, out, generator)
    parts = draw(kind, make(((*out.shape, 2),), None, real_code(code), device), generator)
    return ops.view_as_complex(parts.mul_(0.5 ** 0.5) if kind == NORMAL else parts).clone()


def rand(
    *sizes, size=None, generator=None, out=None, dtype=None, layout=None, device=None,
    requires_grad=False, pin_memory=False,
):
    """Numbers drawn evenly from [0, 1)."""
    _span = watch.span("rand")
    drawn = sample(UNIFORM, sizes, size, dtype, device, generator)
    return deliver(drawn, requires_grad, out, layout, pin_memory)


def randn(
    *sizes, size=None, generator=None, out=None, dtype=None, layout=None, device=None,
    requires_grad=False, pin_memory=False,
):
    """Numbers drawn from the standard normal distribution."""
    _span = watch.span("randn")
    drawn = sample(NORMAL, sizes, size, dtype, device, generator)
    return deliver(drawn, requires_grad, out, layout, pin_memory)


cdef Tensor sample_like(Distribution kind, Tensor model, dtype, device, generator, form):
    drawn = sample(
        kind, (model.shape,), None, model.dtype if dtype is None else dtype,
        model.storage.device if device is None else device, generator,
    )
    if form is None and model.array.contiguous:
        return drawn
    spare = ops.empty_like(model, dtype=drawn.dtype, device=drawn.device, memory_format=form)
    return laid_out_like(spare, drawn)


def laid_out_like(spare, Tensor values not None):
    """Contiguous values in the layout of a tensor that may be overwritten."""
    return values if spare.is_contiguous() or values.batch is not None else spare.copy_(values)


def rand_like(
    Tensor input not None, *, generator=None, dtype=None, layout=None, device=None,
    requires_grad=False, pin_memory=False, memory_format=None,
):
    """`rand`, with the shape, dtype and device of `input`."""
    _span = watch.span("rand_like", input)
    drawn = sample_like(UNIFORM, input, dtype, device, generator, memory_format)
    return deliver(drawn, requires_grad, None, layout, pin_memory)


def randn_like(
    Tensor input not None, *, generator=None, dtype=None, layout=None, device=None,
    requires_grad=False, pin_memory=False, memory_format=None,
):
    """`randn`, with the shape, dtype and device of `input`."""
    _span = watch.span("randn_like", input)
    drawn = sample_like(NORMAL, input, dtype, device, generator, memory_format)
    return deliver(drawn, requires_grad, None, layout, pin_memory)


def random_bits(size, device, generator):
    """int64 values of 63 random bits."""
    return draw(BITS, make((size,), None, INT64, device), generator)


def finish(Tensor tensor not None, requires_grad=False, out=None, layout=None, pin_memory=False):
    """Apply the options that all factories share."""
    return deliver(tensor, requires_grad, out, layout, pin_memory)
