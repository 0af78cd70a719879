"""The keys that a table of version 1 may also have used as the names of tensors."""

import pytest

from codegen.errors import TableError
from codegen.table import read_table

KERNEL = "- name: twice(Tensor {0}) -> Tensor\n  kernel: 2 * {0}\n  {0}: 2 * grad\n"


def entry_of(text, folder):
    (folder / "table.yaml").write_text(text)
    return read_table(folder / "table.yaml").entries[0]


def test_a_kernel_can_widen(tmp_path):
    assert entry_of(KERNEL.format("self") + "  widens: true\n", tmp_path).widens


@pytest.mark.parametrize(
    "key", ["widens", "wraps", "picks", "random", "primitive", "allocate", "raises"]
)
def test_a_tensor_of_that_name_keeps_its_formula(key, tmp_path):
    entry = entry_of(KERNEL.format(key), tmp_path)
    assert list(entry.gradients) == [key] and not getattr(entry, key)


@pytest.mark.parametrize("change", [("kernel", "pointwise"), ("twice", "twice_")])
def test_an_entry_that_would_ignore_it_or_lose_a_write_is_refused(change, tmp_path):
    with pytest.raises(TableError, match="makes new tensors"):
        entry_of(KERNEL.format("self").replace(*change) + "  widens: true\n", tmp_path)


NATIVE = KERNEL.format("self") + "  primitive: twice\n  allocate: self.new_empty(self.shape)\n"
SHARED = "- name: both(Tensor a, Tensor b) -> Tensor\n  kernel: a + b\n  a, b: (grad, grad)\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NATIVE.replace("  primitive: twice\n", ""), "describe a 'primitive'"),
        (NATIVE.replace("primitive: twice", "primitive: a()"), "name of a kernel"),
        (NATIVE.replace("kernel", "pointwise"), "takes no 'primitive'"),
        (NATIVE.partition("  allocate")[0], "needs 'allocate'"),
        (NATIVE.replace("self)", "self, object x)", 1), "cannot take the object 'x'"),
        (SHARED.replace("a, b:", "b, a:"), "in their order"),
        (SHARED.replace("a, b:", "a, c:"), "in their order"),
    ],
)
def test_a_bad_primitive_or_shared_formula_is_refused(text, message, tmp_path):
    with pytest.raises(TableError, match=message):
        entry_of(text, tmp_path)


def test_a_formula_can_serve_two_inputs(tmp_path):
    assert list(entry_of(SHARED, tmp_path).gradients) == ["a", "b"]
