"""The key `widens`, which a table may also have used as the name of a tensor."""

import pytest

from codegen.errors import TableError
from codegen.table import read_table

KERNEL = "- name: twice(Tensor {0}) -> Tensor\n  kernel: 2 * {0}\n  {0}: 2 * grad\n"


def entry_of(text, folder):
    (folder / "table.yaml").write_text(text)
    return read_table(folder / "table.yaml").entries[0]


def test_a_kernel_can_widen(tmp_path):
    assert entry_of(KERNEL.format("self") + "  widens: true\n", tmp_path).widens


def test_a_tensor_of_that_name_keeps_its_formula(tmp_path):
    entry = entry_of(KERNEL.format("widens"), tmp_path)
    assert list(entry.gradients) == ["widens"] and not entry.widens


@pytest.mark.parametrize("change", [("kernel", "pointwise"), ("twice", "twice_")])
def test_an_entry_that_would_ignore_it_or_lose_a_write_is_refused(change, tmp_path):
    with pytest.raises(TableError, match="makes new tensors"):
        entry_of(KERNEL.format("self").replace(*change) + "  widens: true\n", tmp_path)
