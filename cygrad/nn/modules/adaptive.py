"""A softmax over very many classes, in which rare classes cost little."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import cygrad
from cygrad import Tensor
from cygrad._core.dispatch.host import require
from cygrad.nn.modules.container import ModuleList, Sequential
from cygrad.nn.modules.linear import Linear
from cygrad.nn.modules.module import Module

__all__ = ["AdaptiveLogSoftmaxWithLoss"]


class _Scored(NamedTuple):
    output: Tensor
    loss: Tensor


class AdaptiveLogSoftmaxWithLoss(Module):
    """Classes, in order of falling frequency, are cut into a shortlist and clusters.

    The head picks a class of the shortlist or a cluster. Each cluster then picks among its own
    classes, from `div_value` times fewer features than the one before.
    """

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        div_value: float = 4.0,
        head_bias: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        if not cutoffs or any(a >= b for a, b in itertools.pairwise([0, *cutoffs, n_classes])):
            raise ValueError("cutoffs should be increasing integers between 1 and n_classes - 1")
        self.in_features, self.n_classes = in_features, n_classes
        self.cutoffs, self.div_value, self.head_bias = [*cutoffs, n_classes], div_value, head_bias
        self.shortlist_size, self.n_clusters = cutoffs[0], len(cutoffs)
        self.head_size = self.shortlist_size + self.n_clusters
        self.head = Linear(in_features, self.head_size, head_bias, device, dtype)
        self.tail = ModuleList()
        for depth, (low, high) in enumerate(itertools.pairwise(self.cutoffs), 1):
            sizes = in_features, int(in_features // div_value**depth), high - low
            self.tail.append(
                Sequential(
                    *(Linear(a, b, False, device, dtype) for a, b in itertools.pairwise(sizes))
                )
            )

    def reset_parameters(self) -> None:
        """Draw new weights for the head and for each cluster."""
        for each in self.modules():
            if isinstance(each, Linear):
                each.reset_parameters()

    def forward(self, input_: Tensor, target_: Tensor) -> _Scored:
        """The log-probability of each target, and minus their mean."""
        if target_.ndim > 1 or input_.shape[:-1] != target_.shape:
            raise RuntimeError(
                f"an input of {input_.shape} does not fit targets of {target_.shape}"
            )
        input, target = input_.reshape(-1, input_.shape[-1]), target_.reshape(-1, 1)
        message = f"Target values should be in [0, {self.n_classes - 1}]"
        require((target >= 0) & (target < self.n_classes), RuntimeError, message, waits=True)
        choice, output = target.clone(), input.new_zeros(target.shape)
        for cluster, (low, high) in enumerate(itertools.pairwise(self.cutoffs)):
            rows = ((target >= low) & (target < high)).nonzero()[:, 0]
            if len(rows):
                choice[rows] = self.shortlist_size + cluster
                within = self.tail[cluster](input[rows]).log_softmax(1)
                output[rows] = within.gather(1, target[rows] - low)
        output = output + self.head(input).log_softmax(1).gather(1, choice)
        return _Scored(output.view(target_.shape), -output.mean())

    def log_prob(self, input: Tensor) -> Tensor:
        """The log-probabilities of all classes."""
        sizes = [self.shortlist_size] + [1] * self.n_clusters
        shortlist, *clusters = self.head(input).log_softmax(-1).split(sizes, -1)
        pairs = zip(self.tail, clusters, strict=True)
        return cygrad.cat([shortlist, *(tail(input).log_softmax(-1) + p for tail, p in pairs)], -1)

    def predict(self, input: Tensor) -> Tensor:
        """The likeliest classes."""
        return self.log_prob(input).argmax(-1)
