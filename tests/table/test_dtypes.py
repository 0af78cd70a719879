"""bfloat16 and the wider unsigned dtypes: their values, and how they come in and go out."""

import copy
import itertools
import pickle

import numpy as np
import pytest

import cygrad as torch
from tests.table.precision import DEVICE, put

RARE = (torch.bfloat16, torch.uint16, torch.uint32, torch.uint64)
TOP = 2**64 - 1


def from_bits(bits):
    return put(np.asarray(bits, np.uint16)).view(torch.bfloat16)


def bits_of(tensor):
    return tensor.view(torch.uint16).cpu().numpy()


def test_every_bfloat16_is_the_upper_half_of_a_float32():
    bits = np.arange(1 << 16)
    wide = from_bits(bits).float()
    is_number = ~wide.isnan().cpu().numpy()
    assert is_number.sum() == (1 << 16) - 254
    assert (wide.cpu().numpy().view(np.uint32) == bits << 16)[is_number].all()
    assert (bits_of(wide.bfloat16()) == bits)[is_number].all()
    assert (bits_of(from_bits(bits).clone()) == bits).all()


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_rounding_is_to_the_nearest_even_and_happens_once(kind):
    below = np.arange(0x7F80, dtype=np.uint32)
    ties = (below << 16 | 0x8000).view(np.float32).astype(kind)
    for sign, bit in (1, 0), (-1, 0x8000):
        for values, expected in (
            (np.nextafter(ties, 0), below),
            (ties, below + below % 2),
            (np.nextafter(ties, np.inf), below + 1),
        ):
            assert (bits_of(put(sign * values).bfloat16()) == expected | bit).all()


def test_what_bfloat16_cannot_hold():
    assert put([1e300, -1e300, 1e-300]).bfloat16().tolist() == [np.inf, -np.inf, 0]
    assert put(np.array([0x7F800001, 0xFFFFFFFF], np.uint32).view("f4")).bfloat16().isnan().all()
    limits = torch.finfo(torch.bfloat16)
    assert (limits.eps, limits.max, limits.tiny) == (2**-7, 3.3895313892515355e38, 2**-126)
    assert put([np.inf], torch.bfloat16).nan_to_num().item() == limits.max
    with pytest.raises(TypeError, match="bfloat16"):
        torch.ones(1, dtype=torch.bfloat16).numpy()


def test_nextafter_takes_one_step_of_bfloat16():
    start = put([1, 1, -1, 0, 0, 2**-133, np.inf, 3, np.nan], torch.bfloat16)
    goal = put([2, 0, -2, 1, -1, -1, 0, 3, 1], torch.bfloat16)
    *found, last = start.nextafter(goal).tolist()
    largest = torch.finfo(torch.bfloat16).max
    assert found == [1 + 2**-7, 1 - 2**-8, -1 - 2**-7, 2**-133, -(2**-133), 0, largest, 3]
    assert np.isnan(last)


def test_uniform_draws_stay_below_one():
    drawn = torch.rand(20_000, dtype=torch.bfloat16, device=DEVICE)
    assert 0.99 < drawn.max() < 1
    assert abs(drawn.float().mean() - 0.5) < 0.02


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("bfloat16", "float16", "float32"),
        ("bfloat16", "int64", "bfloat16"),
        ("bfloat16", "complex64", "complex64"),
        ("uint64", "bfloat16", "bfloat16"),
        ("uint16", "uint8", "uint16"),
        ("uint16", "int16", "int32"),
        ("uint32", "int8", "int64"),
        ("uint8", "int8", "int16"),
    ],
)
def test_promotion(first, second, expected):
    x, y = (put([3], getattr(torch, name)) for name in (first, second))
    for total in x + y, y + x, torch.cat([x, y]).sum(0, True, dtype=getattr(torch, expected)):
        assert (total.dtype, total.item()) == (getattr(torch, expected), 6)


def test_uint64_keeps_its_highest_bit():
    x = torch.tensor([TOP, 1, 2**63], dtype=torch.uint64, device=DEVICE)
    assert (x.tolist(), x[0].item(), int(x[2])) == ([TOP, 1, 2**63], TOP, 2**63)
    assert x.double().tolist() == (x / 1).tolist() == [2.0**64, 1, 2.0**63]
    assert put([1.5 * 2**63]).to(torch.uint64).item() == 3 << 62
    assert (x == TOP).tolist() == [True, False, False]
    assert (x != 2**63 + 1).all()
    assert ((x & TOP - 1) * 3).tolist() == [TOP - 5, 0, 2**63]
    assert x.sort()[0].tolist() == x.repeat(2).unique().tolist() == [1, 2**63, TOP]
    assert x.new_full((1,), TOP - 1).item() == x.masked_fill(x == 1, TOP - 1)[1].item() == TOP - 1
    assert x.any() and x.all()
    assert "18446744073709551615" in repr(x)


@pytest.mark.parametrize("dtype", [torch.uint16, torch.uint32, torch.uint64])
def test_long_rows_of_unsigned_values_sort(dtype):
    values = np.random.default_rng(0).integers(torch.iinfo(dtype).max, size=600, dtype=np.uint64)
    assert put(values, dtype).sort()[0].tolist() == sorted(values.tolist())


@pytest.mark.parametrize(
    "use",
    [
        lambda x: x < 2, lambda x: x // 2, lambda x: x % 2, lambda x: x >> 1, lambda x: x.abs(),
        lambda x: x.max(), lambda x: x.argmin(), lambda x: x.clamp(0, 5), lambda x: x + x.long(),
        lambda x: x.long() < x[0], lambda x: torch.cat([x, x.int()]),
    ],
)  # fmt: skip
def test_what_would_take_uint64_for_int64_is_refused(use):
    with pytest.raises(RuntimeError, match="uint64"):
        use(torch.tensor([TOP, 1], dtype=torch.uint64, device=DEVICE))


@pytest.mark.parametrize(("dtype", "value"), [(torch.uint16, 2**16), (torch.uint64, 2**64)])
def test_a_number_that_does_not_fit_is_refused(dtype, value):
    for make in (
        lambda: torch.tensor([value], dtype=dtype),
        lambda: torch.full((1,), value, dtype=dtype),
    ):
        with pytest.raises(RuntimeError, match="overflow"):
            make()


@pytest.mark.parametrize("dtype", RARE, ids=str)
@pytest.mark.parametrize(
    "way", ["pickle", "deepcopy", "dlpack", "a.pt", "a.safetensors", "old", "mmap"]
)
def test_round_trips_keep_the_dtype(dtype, way, tmp_path):
    whole = torch.tensor([[1, 2, 40_960], [4, 5, 6]], dtype=dtype)
    given = {"whole": whole, "column": whole[:, 2], "transposed": whole.T, "one": whole[0, 0]}
    if way == "pickle":
        found = pickle.loads(pickle.dumps(given))
    elif way == "deepcopy":
        found = copy.deepcopy(given)
    elif way == "dlpack":
        found = {key: torch.from_dlpack(each.__dlpack__()) for key, each in given.items()}
    else:
        torch.save(given, tmp_path / way, _use_new_zipfile_serialization=way != "old")
        found = torch.load(tmp_path / way, mmap=way == "mmap")
    torch.testing.assert_close(found, given, rtol=0, atol=0)
    found["whole"].fill_(7)
    assert (found["one"].item() == 7) == (way != "pickle")


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize(
    ("m", "k", "n"), [(1, 2100, 97), (3, 1025, 33), (5, 1, 4000), (40, 300, 700), (130, 70, 90)]
)
def test_products_of_halves_are_exact_until_they_are_rounded(dtype, m, k, n):
    random = np.random.default_rng(0)
    left, right = (put(random.integers(-3, 4, (2, *each)), dtype) for each in ((m, k), (k, n)))
    expected = (left.double() @ right.double()).to(dtype)
    layouts = (
        lambda x: x,
        lambda x: x.mT.contiguous().mT,
        lambda x: x.repeat_interleave(2, -1)[..., ::2],
        lambda x: x.mT.flip(1).contiguous()[:, ::-1].mT,
    )
    for first, second in itertools.product(layouts, layouts):
        assert torch.equal(first(left) @ second(right), expected)
    assert torch.equal(left @ layouts[1](right)[0], (left.double() @ right[0].double()).to(dtype))


def test_a_buffer_holds_bfloat16():
    memory = bytearray(np.array([0x3FC0, 0], np.uint16).tobytes())
    torch.frombuffer(memory, dtype=torch.bfloat16)[1] = -2
    assert torch.asarray(memory, dtype=torch.bfloat16).tolist() == [1.5, -2]


def test_printing():
    assert (
        repr(torch.tensor([1.5, 257]).bfloat16())
        == "tensor([  1.5000, 256.0000], dtype=cygrad.bfloat16)"
    )


def test_a_model_in_bfloat16_trains():
    torch.manual_seed(0)
    layers = torch.nn.Linear(4, 16), torch.nn.LayerNorm(16), torch.nn.GELU(), torch.nn.Linear(16, 1)
    model = torch.nn.Sequential(*layers).to(DEVICE).bfloat16()
    x = torch.randn(64, 4, dtype=torch.bfloat16, device=DEVICE)
    optimizer, losses = torch.optim.AdamW(model.parameters(), 0.02), []
    for _ in range(60):
        optimizer.zero_grad()
        losses.append(torch.nn.functional.mse_loss(model(x), x[:, :1]))
        losses[-1].backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
    assert losses[-1] < losses[0] / 20
    assert {each.grad.dtype for each in model.parameters()} == {torch.bfloat16}
