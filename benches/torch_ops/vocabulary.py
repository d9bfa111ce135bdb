"""Whole steps over many classes, under SGD. Sparse gradients do not compile, so those run eagerly."""

from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from .cell import Cell, Op, Run, stepping

WIDTH = 128
RATE = 0.5


def sparse_steps(cell: Cell, tables: list[Tensor], loss: Callable[[Tensor], Tensor]) -> Iterator[Run]:
    if not cell.compiled:
        run = stepping(torch.optim.SGD(tables, RATE), cell["labels"].split(cell.rows), loss)
        if "hidden" in cell.arrays:
            run()
        yield run


def zeros(cell: Cell, width: int = WIDTH) -> Tensor:
    return cell["labels"].new_zeros(cell.columns, width, dtype=torch.float32).requires_grad_()


def hidden(cell: Cell) -> Tensor:
    return cell["hidden"].detach().requires_grad_()


def look_up(table: Tensor, rows: Tensor) -> Tensor:
    return F.embedding(rows, table, sparse=True)


def paths(cell: Cell) -> tuple[Tensor, Tensor]:
    """Each class's nodes and turns, padded with turns of 0."""
    children = cell["children"].long().flatten()
    # A place is a class or a node after them, and its step is twice its parent plus its side.
    steps = children.new_full((len(children) + 1,), -1)
    steps[children] = torch.arange(len(children), device=children.device)
    columns, step = [], steps[: cell.columns]
    while (step >= 0).any():
        columns.append(step)
        step = torch.where(step < 0, step, steps[cell.columns + step // 2])
    step = torch.stack(columns, 1)
    return step.clamp(min=0) // 2, (step % 2 * 2.0 - 1) * (step >= 0)


def hierarchical(cell: Cell) -> Iterator[Run]:
    (nodes, turns), table = paths(cell), zeros(cell)

    def padded(labels: Tensor) -> Tensor:
        signs = turns[labels]
        logits = look_up(table, nodes[labels]).bmm(hidden(cell)[:, :, None])[:, :, 0]
        return (F.softplus(-signs * logits) * signs.abs()).sum() / len(labels)

    def packed(labels: Tensor) -> Tensor:
        signs = turns[labels]
        rows, places = signs.nonzero(as_tuple=True)
        logits = (look_up(table, nodes[labels[rows], places]) * hidden(cell).index_select(0, rows)).sum(1)
        return F.softplus(-signs[rows, places] * logits).sum() / len(labels)

    for loss in (padded, packed):
        table.detach().zero_()
        yield from sparse_steps(cell, [table], loss)

    # This is another model, so it has no result to compare. Its shapes vary, which rules compiling out.
    if not cell.compiled:
        cutoffs = [cutoff for cutoff in (500, 5_000, 50_000) if cutoff < cell.columns]
        adaptive = torch.nn.AdaptiveLogSoftmaxWithLoss(WIDTH, cell.columns, cutoffs, device=table.device)
        optimizer = torch.optim.SGD(adaptive.parameters(), RATE, fused=True)
        step = stepping(optimizer, cell["labels"].split(cell.rows), lambda y: adaptive(hidden(cell), y).loss)
        yield lambda: (None, step()[1])


def sampler(cell: Cell) -> tuple[Tensor, Callable[..., Tensor]]:
    """Each class's probability under Zipf's law to the power 0.75, and a function that draws them."""
    odds = torch.arange(1, cell.columns + 1, device=cell["hidden"].device) ** -0.75
    below = (odds.cumsum(0) / odds.sum())[:-1]
    return odds / odds.sum(), lambda *shape: torch.searchsorted(below, torch.rand(shape, device=below.device))


def sampled_softmax(cell: Cell) -> Iterator[Run]:
    (odds, draw), weight = sampler(cell), zeros(cell)
    bias = (odds.log() / 0.75).log_softmax(0)[:, None].requires_grad_()

    def loss(labels: Tensor) -> Tensor:
        vectors, drawn = hidden(cell), draw(256)
        right = (look_up(weight, labels) * vectors).sum(1, keepdim=True) + look_up(bias, labels)
        wrong = F.linear(vectors, look_up(weight, drawn), look_up(bias, drawn)[:, 0] - (256 * odds[drawn]).log())
        scores = torch.cat([right, wrong.masked_fill(drawn == labels[:, None], -torch.inf)], 1)
        return F.cross_entropy(scores, torch.zeros_like(labels))

    return sparse_steps(cell, [weight, bias], loss)


def negative_sampling(cell: Cell) -> Iterator[Run]:
    (_, draw), weight = sampler(cell), zeros(cell)
    signs = torch.tensor([-1.0] + [1.0] * 5, device=weight.device)

    def loss(labels: Tensor) -> Tensor:
        rows = torch.cat([labels[:, None], draw(len(labels), 5)], 1)
        return F.softplus(look_up(weight, rows).bmm(hidden(cell)[:, :, None])[:, :, 0] * signs).sum() / len(labels)

    return sparse_steps(cell, [weight], loss)


def embedding(cell: Cell) -> Iterator[Run]:
    table = zeros(cell)
    return sparse_steps(cell, [table], lambda rows: F.mse_loss(look_up(table, rows), cell["targets"]))


def linear(cell: Cell) -> Iterator[Run]:
    def apart(x: Tensor, weight: Tensor, bias: Tensor, y: Tensor) -> Tensor:
        return F.cross_entropy(F.linear(x, weight, bias), y)

    def chunked(x: Tensor, weight: Tensor, bias: Tensor, y: Tensor) -> Tensor:
        return F.linear_cross_entropy(x, weight, y, linear_bias=bias, options=torch.nn.LinearCrossEntropyOptions())

    for form in (apart,) if cell.compiled else (apart, chunked):
        yield cell.differentiate(form, cell["hidden"], *cell.linear("layer"), cell["labels"])


OPS: dict[str, Op] = {
    "hierarchical_softmax": hierarchical,
    "hierarchical_softmax/uniform": hierarchical,
    "sampled_softmax": sampled_softmax,
    "negative_sampling": negative_sampling,
    "embedding_step": embedding,
    "linear_cross_entropy": linear,
}
