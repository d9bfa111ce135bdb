"""Penalties, dropout, constraints and optimizer steps."""

from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from .cell import Cell, Op, Outcome, Run

Function = Callable[[Tensor], Tensor]
DROP = 0.2
RATE = 0.1


def norms(w: Tensor) -> Tensor:
    return torch.as_tensor(torch.linalg.vector_norm(w, dim=0))


def penalty(*forms: Function) -> Op:
    return lambda cell: (cell.differentiate(form, cell["weights"]) for form in forms)


def noise(layer: Function) -> Op:
    return lambda cell: [cell.differentiate(layer, cell["input"], upstream=cell["upstream"])]


def constraint(project: Function) -> Op:
    def op(cell: Cell) -> Iterator[Run]:
        function, weights = cell.wrap(project), cell["weights"]
        yield lambda: (None, function(weights))

    return op


def step(make: Callable[..., torch.optim.Optimizer], shrink: Function | None = None, **settings: float) -> Op:
    """Eager optimizers are fused. `shrink` changes the weights in place afterwards."""

    def op(cell: Cell) -> Iterator[Run]:
        weights = cell.parameter("weights")
        weights.grad = cell["gradient"]
        optimizer = make([weights], lr=RATE, fused=not cell.compiled, **settings)

        def update() -> Outcome:
            optimizer.step()
            if shrink:
                with torch.no_grad():
                    shrink(weights)
            return None, weights

        yield cell.wrap(update)

    return op


OPS: dict[str, Op] = {
    "l1": penalty(lambda w: 0.01 * w.abs().sum()),
    "l2": penalty(lambda w: 0.005 * w.square().sum()),
    "elastic_net": penalty(lambda w: 0.01 * w.abs().sum() + 0.005 * w.square().sum()),
    "l_infinity": penalty(lambda w: 0.01 * w.abs().amax()),
    "group_lasso": penalty(lambda w: 0.01 * norms(w).sum()),
    "dropout": noise(lambda x: F.dropout(x, DROP)),
    "channel_dropout": noise(lambda x: F.dropout1d(x, DROP)),
    "drop_path": noise(lambda x: x * F.dropout(x.new_ones(len(x), 1), DROP)),
    "gaussian_dropout": noise(lambda x: x * (torch.randn_like(x) * 0.5 + 1)),
    "alpha_dropout": noise(lambda x: F.alpha_dropout(x, DROP, training=True)),
    "drop_connect": noise(lambda x: F.dropout(x, DROP)),
    "max_norm": constraint(lambda w: w * (3 / norms(w)).clamp(max=1)),
    "unit_norm": constraint(lambda w: w / norms(w)),
    "box": constraint(lambda w: w.clamp(-1, 1)),
    "non_negative": constraint(F.relu),
    "sgd_step": step(torch.optim.SGD),
    "momentum_step": step(torch.optim.SGD, momentum=0.9),
    "adam_step": step(torch.optim.Adam, eps=1e-5),
    "elastic_net_step": step(torch.optim.SGD, lambda w: w.sub_(w.clamp(-RATE, RATE)).div_(1 + RATE)),
    "group_lasso_step": step(torch.optim.SGD, lambda w: w.mul_((1 - RATE / norms(w)).clamp(min=0))),
}
