"""What the operations share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import torch
from torch import Tensor

# The loss, and the gradient or the new weights.
Outcome = tuple[Tensor | None, Tensor | None]
Run = Callable[[], Outcome]


@dataclass
class Cell:
    rows: int
    columns: int
    arrays: dict[str, Tensor]
    # Compiles a function, or leaves it as it is.
    wrap: Callable[[Any], Any]
    compiled: bool

    def __getitem__(self, name: str) -> Tensor:
        return self.arrays[name].long() if name == "labels" else self.arrays[name]

    def parameter(self, name: str) -> Tensor:
        return self[name].clone().requires_grad_()

    def linear(self, name: str) -> tuple[Tensor, Tensor]:
        """Weights in PyTorch's layout, and the bias."""
        return self[f"{name}_weight"].T.contiguous().requires_grad_(), self.parameter(f"{name}_bias")

    def differentiate(
        self, function: Callable[..., Tensor], x: Tensor, *others: Tensor, upstream: Tensor | None = None
    ) -> Run:
        """The gradient of `function(x, *others)` by `x`, and by those others that need one."""
        function, x = self.wrap(function), x.detach().requires_grad_()
        leaves = [x, *(other for other in others if other.requires_grad)]

        def run() -> Outcome:
            result = function(x, *others)
            return result, torch.autograd.grad(result, leaves, upstream)[0]

        return run


# Gives each idiomatic form of one operation. The fastest counts.
Op = Callable[[Cell], Iterable[Run]]


def stepping(optimizer: torch.optim.Optimizer, batches: Iterable[Any], loss: Callable[[Any], Tensor]) -> Run:
    """Each call takes a step on the next batch."""
    endless = cycle(batches)

    def run() -> Outcome:
        optimizer.zero_grad()
        value = loss(next(endless))
        torch.autograd.backward(value)
        optimizer.step()
        return value, None

    return run
