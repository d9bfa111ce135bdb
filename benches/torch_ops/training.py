"""Whole steps of a 784-256-256-10 network under fused Adam, and one of its kind of layers."""

from collections.abc import Iterator
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .cell import Cell, Op, Outcome, Run, stepping


def training(drop: float, strength: float, max_norm: float | None = None) -> Op:
    def op(cell: Cell) -> Iterator[Run]:
        layers = [cell.linear(f"layer{index}") for index in range(3)]
        weights, biases = map(list, zip(*layers, strict=True))
        # Adam's own weight decay is the L2 term, at no cost.
        groups: list[dict[str, Any]] = [{"params": weights, "weight_decay": strength}, {"params": biases}]
        optimizer = torch.optim.Adam(groups, lr=1e-3, eps=1e-5, fused=True)

        def loss(batch: tuple[Tensor, Tensor]) -> Tensor:
            x, labels = batch
            for layer in layers[:2]:
                x = F.dropout(F.relu(F.linear(x, *layer)), drop)
            value = F.cross_entropy(F.linear(x, *layers[2]), labels)
            return value + strength * sum(w.abs().sum() for w in weights) if strength else value

        images = [batch.clone() for batch in cell["images"].split(cell.rows)]
        step = stepping(optimizer, zip(images, cell["labels"].split(cell.rows), strict=True), cell.wrap(loss))

        def constrained() -> Outcome:
            outcome = step()
            with torch.no_grad():
                for w in weights:
                    w.renorm_(2, 0, max_norm)
            return outcome

        yield step if max_norm is None else constrained

    return op


def layer(cell: Cell) -> Iterator[Run]:
    def forward(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return F.relu(F.linear(x, weight, bias))

    yield cell.differentiate(forward, cell["input"], *cell.linear("layer"), upstream=cell["upstream"])


OPS: dict[str, Op] = {
    "training_step": training(0.2, 1e-5),
    "training_step/unfused": training(0.2, 1e-5),
    "training_step/unregularized": training(0.0, 0.0),
    "training_step/max_norm": training(0.2, 1e-5, max_norm=0.7),
    # PyTorch has no trainer of its own, so this is its bare loop.
    "training_step/learner": training(0.2, 1e-5),
    "fused_linear": layer,
}
