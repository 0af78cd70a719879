"""Find the stiffest cantilever that 40% of a block can make, by finite elements.

Each element has a density. The stiffness matrix is assembled from them and solved with
`sparse.spsolve`, and `backward` gives the sensitivity of the compliance to all of them at once.
"""

import itertools
import sys

from matplotlib.figure import Figure

import cygrad as torch
from cygrad import Tensor

WIDTH, HEIGHT, ITERATIONS = 120, 40, 80
VOLUME, POISSON, RADIUS = 0.4, 0.3, 2.5
CORNERS = ((0, 0), (1, 0), (1, 1), (0, 1))


def element_stiffness() -> Tensor:
    """Of a bilinear unit square in plane stress, by Gauss's rule with four points."""
    elasticity = torch.tensor([[1, POISSON, 0], [POISSON, 1, 0], [0, 0, (1 - POISSON) / 2]])
    signs, total = 2.0 * torch.tensor(CORNERS) - 1, torch.zeros(8, 8)
    for point in signs / 3**0.5:
        along_x, along_y = (signs * (1 + signs * point).flip(1) / 2).T
        strains = torch.zeros(3, 8)
        strains[0, ::2] = strains[2, 1::2] = along_x
        strains[1, 1::2] = strains[2, ::2] = along_y
        total += strains.T @ elasticity @ strains / 4
    return total / (1 - POISSON**2)


def smoothing(width: int, height: int) -> Tensor:
    """The sparse matrix that averages each element with its neighbours, against checkerboards."""
    x, y = torch.cartesian_prod(torch.arange(width), torch.arange(height)).T
    places, weights = [], []
    for dx, dy in itertools.product(range(-int(RADIUS), int(RADIUS) + 1), repeat=2):
        inside = (x + dx >= 0) & (x + dx < width) & (y + dy >= 0) & (y + dy < height)
        own = (x * height + y)[inside]
        places.append(torch.stack([own, own + dx * height + dy]))
        weights.append(torch.full(own.shape, max(RADIUS - (dx**2 + dy**2) ** 0.5, 0.0)))
    matrix = torch.sparse_coo_tensor(torch.cat(places, 1), torch.cat(weights))
    return (matrix / matrix.sum(1).to_dense()[:, None]).to_sparse_csr()


class Beam:
    """Clamped along its left edge, and pulled down at the middle of its right one."""

    def __init__(self, width: int, height: int) -> None:
        # Two unknowns for each node, numbered so that those of the clamped ones are negative.
        nodes = torch.arange(-height - 1, width * (height + 1)).view(width + 1, height + 1)
        corners = torch.stack([nodes[x : x + width, y : y + height] for x, y in CORNERS], -1)
        unknowns = (2 * corners[..., None] + torch.arange(2)).view(-1, 8)
        places = torch.stack(torch.broadcast_tensors(unknowns[:, :, None], unknowns[:, None, :]))
        self.is_free = (places >= 0).all(0)
        self.places, self.element = places[:, self.is_free], element_stiffness()
        self.load = torch.zeros(2 * width * (height + 1))
        self.load[2 * nodes[width, height // 2] + 1] = -1

    def compliance(self, densities: Tensor) -> Tensor:
        moduli = 1e-9 + densities**3  # The cube makes densities between 0 and 1 a bad buy.
        values = (moduli[:, None, None] * self.element)[self.is_free]
        stiffness = torch.sparse_coo_tensor(self.places, values)  # It sums where elements meet.
        return self.load @ torch.sparse.spsolve(stiffness, self.load)


def improved(design: Tensor, gains: Tensor, costs: Tensor) -> Tensor:
    """Move material to where it gains the most, at the price that keeps the volume."""
    low, high = 1e-9, 1e9
    while high > 1.0001 * low:
        price = (low * high) ** 0.5
        wanted = design * (gains.clamp_min(0) / (price * costs)).sqrt()
        moved = wanted.clamp(design - 0.2, design + 0.2).clamp(1e-3, 1)
        low, high = (price, high) if costs @ moved > VOLUME else (low, price)
    return moved


def optimise(width: int, height: int, iterations: int) -> tuple[Tensor, list[float]]:
    """The densities, and the compliance before each step."""
    beam, smooth = Beam(width, height), smoothing(width, height)
    costs = smooth.sum(0).to_dense() / (width * height)
    design, history = torch.full((width * height,), VOLUME), []
    for _ in range(iterations):
        compliance = beam.compliance(smooth @ design.requires_grad_())
        compliance.backward()
        design = improved(design.detach(), -design.grad, costs)
        history.append(compliance.item())
    return (smooth @ design).view(width, height), history


def main() -> None:
    torch.set_default_dtype(torch.float64)
    densities, history = optimise(WIDTH, HEIGHT, ITERATIONS)
    print(f"compliance {history[0]:.0f} -> {history[-1]:.0f} at volume {densities.mean():.3f}")
    figure = Figure(figsize=(7.2, 2.8), layout="constrained")
    axes = figure.subplots()
    axes.imshow(densities.T.numpy(), cmap="gray_r", origin="lower", extent=(0, WIDTH, 0, HEIGHT))
    axes.axvspan(-4, 0, facecolor="none", hatch="////")
    axes.arrow(WIDTH + 1, HEIGHT / 2, 0, -10, width=0.6, color="tab:red")
    axes.set(
        xlim=(-4, WIDTH + 4), title=f"{history[0] / history[-1]:.1f} times as stiff as at first"
    )
    axes.set_axis_off()
    figure.savefig(path := sys.argv[1] if len(sys.argv) > 1 else "beam_topology.png")
    print(f"wrote {path}")
    if history[-1] > history[0] / 4:
        sys.exit("expected a beam at least four times as stiff")


if __name__ == "__main__":
    main()
