"""Generators, and the draws that every sampler is built on."""

cimport cython
from cpython.object cimport PyObject
from libc.stdint cimport int64_t

import copy
import os
import threading
import weakref

import numpy as np

from cygrad._backends.interface cimport (
    BITS, COMPLEX64, DRAWS, DTYPES, FLOAT16, FLOAT32, INT64, MAY_RAISE, NORMAL, RANDOM, UINT8,
    UNIFORM, Distribution, Launch, Primitive, Word, basic, declare, is_narrow,
)
from cygrad._core.autograd.history cimport flags_of
from cygrad._core.autograd.writes cimport check_writable
from cygrad._core.dispatch cimport modes, watch
from cygrad._core.dispatch.launch cimport add, begin, launch
from cygrad._core.tensor.conversion cimport dtype_code
from cygrad._core.tensor.devices cimport device as Device, host, meta, resolve
from cygrad._core.tensor.dtypes cimport default_code, dtype_of, real_code
from cygrad._core.tensor.factories cimport deliver, make
from cygrad._core.tensor.sparsity cimport refuse_sparse
from cygrad._core.tensor.tensor cimport RARE, REQUIRES_GRAD, SPARSE, Tensor, catch_up
from cygrad._core.transforms.levels cimport allocate_batch, lower

from cygrad._core.registry import ops
from cygrad._core.tensor.conversion import from_numpy

cdef tuple DRAW_NAMES = ("uniform_", "normal_", "random_")  # In the order of `Distribution`.


@cython.final
@cython.internal
cdef class Law:
    """One of the CPU's samplers. Its first word is the address of the generator's stream."""

    cdef Primitive* primitive
    cdef bytes letters  # Of its other parameters.
    cdef str label  # For the profiler.


cdef Law declare_law(str name, str label, str signature, unsigned flags=0):
    cdef Law law = Law.__new__(Law)
    law.primitive = declare("draw_" + name, signature.replace(":", ":i"), DRAWS | flags)
    law.letters, law.label = signature.partition(":")[2].encode(), label
    return law


cdef Law GAMMA = declare_law("gamma", "_standard_gamma", "wr:i", MAY_RAISE)
cdef dict LAWS = {
    name: declare_law(name, label, signature)
    for name, label, signature in [
        ("uniform", "uniform_", "w:ff"),
        ("fine_fractions", "uniform_", "w:"),
        ("normal", "normal_", "w:ff"),
        ("normal_singly", "normal_", "w:ff"),
        ("bernoulli", "bernoulli_", "w:f"),
        ("exponential", "exponential_", "w:f"),
        ("integers", "random_", "w:ii"),
        ("31_bits", "random_", "w:"),
        ("permutation", "randperm", "w:"),
    ]
}
# By `Distribution`, the law and its parameters.
cdef tuple STANDARD = (
    (LAWS["uniform"], (0.0, 1.0)),
    (LAWS["normal"], (0.0, 1.0)),
    (LAWS["integers"], (0, (1 << 63) - 1)),
)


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
    cdef object state  # Made on first use. On the CPU it is never replaced.
    cdef int64_t address  # Of the CPU's state, or 0 before that is made.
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
        if self.address:
            self.state.restart(self.first_seed)
        else:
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
        return from_numpy(np.frombuffer(data, "uint8")).clone()

    def set_state(self, new_state):
        """Go to a position that `get_state` gave, and return the generator."""
        from cygrad._core.tensor.generator_state import decode_cpu, decode_cuda

        if not isinstance(new_state, Tensor) or new_state.dtype is not dtype_of(UINT8):
            raise TypeError("a generator's state must be a tensor of uint8")
        data = bytes(new_state.flatten().tolist())
        if self.device is host:
            self._restore(decode_cpu(data))
        else:
            self._restore(decode_cuda(data, self.device._backend))
        return self

    def clone_state(self):
        """A new generator at the same position."""
        clone = Generator(self.device)
        clone._restore(self._snapshot())
        return clone

    def __reduce__(self):
        return Generator, (str(self.device),), self.get_state()

    def __setstate__(self, state):
        self.set_state(state)

    @property
    def _stream(self):
        if self.state is None:
            made = self.device._backend.random_state(self.first_seed)
            if self.state is None:  # Another thread may be drawing from its own by now.
                self.state = made
                self.address = made.address if self.device is host else 0
        return self.state

    def _snapshot(self):
        state = self._stream.save() if self.device is host else copy.copy(self.state)
        return self.first_seed, state

    def _restore(self, snapshot):
        seed, state = snapshot
        if self.device is host:
            self._stream.restore(state)
        else:
            self.state = copy.copy(state)
        self.first_seed = seed


def unlock_generators():
    """A thread that was drawing holds its generator's lock, and is not in a forked child."""
    for generator in living:
        if (<Generator>generator).address:
            (<Generator>generator).state.unlock_after_fork()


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


cdef Generator generator_for(Device device, object generator):
    cdef Generator source = <Generator?>(
        default_generator_of(device) if generator is None else generator
    )
    if source.device is not device:
        raise RuntimeError(
            f"Expected a '{device.type}' device type for generator but found '{source.device.type}'"
        )
    return source


cdef int launch_law(Law law, Tensor out, Tensor given, generator, tuple parameters) except -1:
    _span = watch.span(law.label, out)
    cdef Generator source = generator_for(host, generator)
    cdef Launch work
    cdef Word words[3]
    cdef int i, count = len(law.letters)
    if len(parameters) != count:
        raise TypeError(f"{law.label} takes {count} parameters")
    words[0].integer = source.address or source._stream.address
    for i in range(count):
        if law.letters[i] == b"f":
            words[1 + i].real = parameters[i]
        else:
            words[1 + i].integer = parameters[i]
    begin(&work, law.primitive, words, 1 + count)
    work.object = <PyObject*>source
    add(&work, out)
    if given is not None:
        add(&work, given)
    return launch(&work, host) if out.array.numel else 0


cdef Tensor draw_on_host(Law law, Tensor out, generator, tuple parameters):
    """`out` is new. Where `vmap` wants different draws, a batch takes its place."""
    cdef Tensor whole = out
    if modes.batching_was_used and (levels := independent_levels()):
        out = allocate_batch(out, levels)
        whole = lower(out, levels)
    launch_law(law, whole, None, generator, parameters)
    return out


def drawn(str law, size, dtype, generator, tuple parameters not None):
    """A new tensor on the CPU, filled by one of its samplers."""
    out = make((), size, dtype_code(dtype, INT64), host)
    return draw_on_host(<Law>LAWS[law], out, generator, parameters)


def draw_over(str law, Tensor target not None, generator, tuple parameters not None):
    """The same in place, if nothing else has to know of the write. Returns whether it did so."""
    cdef unsigned now = modes.thread_state().modes
    catch_up(target)
    if (
        flags_of(target) & (RARE if now & modes.UNRECORDED else RARE | REQUIRES_GRAD)
        or target.storage.device is not host or target.storage.mirrors
        or not target.array.contiguous or modes.batching_was_used and modes.callbacks.levels
    ):
        return False
    check_writable(target, False, now)
    launch_law(<Law>LAWS[law], target, None, generator, parameters)
    target.storage.version += 1
    return True


def gamma_draws(Tensor shapes not None, generator, bint logs):
    """Draws of rate 1 or their logarithms, or None on another device than the CPU or in `vmap`."""
    if shapes.storage.device is not host or shapes.batch is not None or modes.callbacks.levels:
        return None
    out = make((), shapes.shape, shapes.array.dtype, host)
    launch_law(GAMMA, out, shapes, generator, (logs,))
    return out


cdef Tensor draw(Distribution kind, Tensor out, object generator):
    cdef Device device = out.storage.device
    if device is host:
        law, parameters = <tuple>STANDARD[<int>kind]
        return draw_on_host(<Law>law, out, generator, <tuple>parameters)
    if device is meta:
        return out
    _span = watch.span(DRAW_NAMES[<int>kind], out)
    cdef Generator source = generator_for(device, generator)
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
    if out.storage.device is host:
        if kind == NORMAL and code >= COMPLEX64:
            return draw_on_host(<Law>LAWS["normal"], out, generator, (0.0, 0.5 ** 0.5))
        return draw(kind, out, generator)
    if is_narrow(code):
        wide = draw(kind, make((out.shape,), None, FLOAT32, device), generator)
        # Rounding to the nearest could give 1.
        steps = 1 << DTYPES[code].digits
        return (wide.mul_(steps).floor_().div_(steps) if kind == UNIFORM else wide).to(out.dtype)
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
    values = sample(UNIFORM, sizes, size, dtype, device, generator)
    return deliver(values, requires_grad, out, layout, pin_memory)


def randn(
    *sizes, size=None, generator=None, out=None, dtype=None, layout=None, device=None,
    requires_grad=False, pin_memory=False,
):
    """Numbers drawn from the standard normal distribution."""
    _span = watch.span("randn")
    values = sample(NORMAL, sizes, size, dtype, device, generator)
    return deliver(values, requires_grad, out, layout, pin_memory)


cdef Tensor sample_like(Distribution kind, Tensor model, dtype, device, generator, form):
    if model.flags & SPARSE:
        refuse_sparse("filling a tensor like another")
    if form is None and model.array.contiguous:
        return sample(
            kind, (model.shape,), None, model.dtype if dtype is None else dtype,
            model.storage.device if device is None else device, generator,
        )
    cdef Tensor spare = ops.empty_like(model, dtype=dtype, device=device, memory_format=form)
    if spare.array.contiguous or spare.batch is not None or modes.callbacks.levels:
        values = sample(kind, (model.shape,), None, spare.dtype, spare.storage.device, generator)
        return values if (<Tensor>values).batch is not None else laid_out_like(spare, values)
    return (spare.uniform_ if kind == UNIFORM else spare.normal_)(generator=generator)


def laid_out_like(spare, Tensor values not None):
    """Contiguous values in the layout of a tensor that may be overwritten."""
    return values if spare.is_contiguous() or values.batch is not None else spare.copy_(values)


def rand_like(
    Tensor input not None, *, generator=None, dtype=None, layout=None, device=None,
    requires_grad=False, pin_memory=False, memory_format=None,
):
    """`rand`, with the shape, dtype and device of `input`."""
    _span = watch.span("rand_like", input)
    values = sample_like(UNIFORM, input, dtype, device, generator, memory_format)
    return deliver(values, requires_grad, None, layout, pin_memory)


def randn_like(
    Tensor input not None, *, generator=None, dtype=None, layout=None, device=None,
    requires_grad=False, pin_memory=False, memory_format=None,
):
    """`randn`, with the shape, dtype and device of `input`."""
    _span = watch.span("randn_like", input)
    values = sample_like(NORMAL, input, dtype, device, generator, memory_format)
    return deliver(values, requires_grad, None, layout, pin_memory)


def random_bits(size, device, generator):
    """int64 values of 63 random bits."""
    return draw(BITS, make((size,), None, INT64, device), generator)


def finish(Tensor tensor not None, requires_grad=False, out=None, layout=None, pin_memory=False):
    """Apply the options that all factories share."""
    return deliver(tensor, requires_grad, out, layout, pin_memory)
