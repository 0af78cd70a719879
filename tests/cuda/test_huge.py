"""Positions beyond 2**32, which only a real GPU reaches in reasonable time. It takes 9 GB."""

import cygrad as torch

ROWS, COLUMNS = 65_539, 65_541


def test_more_elements_than_32_bits_can_count(gpu):
    x = torch.ones(ROWS, COLUMNS, dtype=torch.uint8, device="cuda")
    x[-1, -2] = 5
    last_column = (torch.arange(COLUMNS, device="cuda") == COLUMNS - 1).to(torch.uint8)
    y = x + last_column
    assert y[-1, -3:].tolist() == [1, 5, 2]
    assert y.sum().item() == ROWS * COLUMNS + ROWS + 4
    assert y.sum(0)[-3:].tolist() == [ROWS, ROWS + 4, 2 * ROWS]
    assert y.view(-1).argmax().item() == ROWS * COLUMNS - 2
    assert y.view(-1)[torch.tensor([-2, -1], device="cuda")].tolist() == [5, 2]
    del x, y
    gpu.empty_cache()
