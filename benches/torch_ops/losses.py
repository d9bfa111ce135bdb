"""The losses, and the other ways to call two of them."""

from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from .cell import Cell, Op, Run

Loss = Callable[..., Tensor]
log_loss = F.binary_cross_entropy_with_logits


def worst_rival_hinge(x: Tensor, y: Tensor) -> Tensor:
    rival = x.scatter(1, y[:, None], -torch.inf).max(1, keepdim=True).values
    return F.relu(rival - x.gather(1, y[:, None]) + 1).mean()


def focal(x: Tensor, y: Tensor) -> Tensor:
    surprise = F.cross_entropy(x, y, reduction="none")
    return ((-surprise).expm1().square() * surprise).mean()


def binary_focal(x: Tensor, y: Tensor) -> Tensor:
    return ((0.75 - 0.5 * y) * (x.sigmoid() - y).square() * log_loss(x, y, reduction="none")).mean()


def asymmetric(x: Tensor, y: Tensor) -> Tensor:
    p = x.sigmoid()
    q = F.relu(p - 0.05)
    return (y * (p - 1) * p.log() + (y - 1) * q.square().square() * (-q).log1p()).mean()


def tversky(x: Tensor, y: Tensor) -> Tensor:
    p = x.sigmoid()
    return (1 - ((p * y).sum(1) + 1) / (0.5 * (p.sum(1) + y.sum(1)) + 1)).mean()


def quantile(x: Tensor, y: Tensor) -> Tensor:
    error = x - y
    return (F.relu(error) - 0.75 * error).mean()


def cumulative_link(x: Tensor, y: Tensor, cuts: Tensor) -> Tensor:
    edges = F.pad(F.pad(cuts, (1, 0), value=-1e4), (0, 1), value=1e4)
    low, high = (edges.index_select(0, edge) - x[:, 0] for edge in (y, y + 1))
    return -(high.sigmoid() - low.sigmoid()).log().mean()


def past_label(x: Tensor, y: Tensor) -> Tensor:
    return torch.arange(x.shape[1], device=x.device) - y[:, None]


def corn(x: Tensor, y: Tensor) -> Tensor:
    past = past_label(x, y)
    return log_loss(x, (past < 0).float(), (past <= 0).float(), reduction="sum") / len(x)


def squared_earth_mover(x: Tensor, y: Tensor) -> Tensor:
    return F.mse_loss(x.softmax(1).cumsum(1), (past_label(x, y) >= 0).float(), reduction="sum") / len(x)


def gaussian_histogram(x: Tensor, y: Tensor) -> Tensor:
    edges = torch.arange(x.shape[1] + 1, device=x.device)
    mass = ((edges - y[:, None]) / (0.75 * 2**0.5)).erf().diff()
    return F.cross_entropy(x, mass / mass.sum(1, keepdim=True))


LOSSES: dict[str, Loss] = {
    "cross_entropy": F.cross_entropy,
    "soft_cross_entropy": F.cross_entropy,
    "multiclass_hinge": lambda x, y: F.multi_margin_loss(x, y) * x.shape[1],
    "worst_rival_hinge": worst_rival_hinge,
    "focal": focal,
    "generalized_cross_entropy": lambda x, y: (F.cross_entropy(x, y, reduction="none") * -0.7).expm1().mean() / -0.7,
    "binary_cross_entropy": log_loss,
    "binary_hinge": lambda x, y: F.relu(1 - (2 * y - 1) * x).mean(),
    "binary_focal": binary_focal,
    "asymmetric": asymmetric,
    "tversky": tversky,
    "squared_error": F.mse_loss,
    "absolute_error": F.l1_loss,
    "huber": F.huber_loss,
    "log_cosh": lambda x, y: (x - y).cosh().log().mean(),
    "quantile": quantile,
    "corn": corn,
    "squared_earth_mover": squared_earth_mover,
    "gaussian_histogram": gaussian_histogram,
    "custom": lambda x, y: (x - y).square().log1p().mean(),
    "cross_entropy/ignored": lambda x, y: F.cross_entropy(x, y, ignore_index=0),
}


def targets(cell: Cell) -> Tensor:
    return cell["labels" if "labels" in cell.arrays else "targets"]


def plain(loss: Loss) -> Op:
    return lambda cell: [cell.differentiate(loss, cell["scores"], targets(cell))]


def variants(loss: Loss) -> dict[str, Op]:
    def terms(x: Tensor, y: Tensor) -> Tensor:
        return loss(x, y, reduction="none").view(len(x), -1)

    def weighted(x: Tensor, y: Tensor, weights: Tensor) -> Tensor:
        return (terms(x, y) * weights[:, None]).mean() / weights.mean()

    def no_gradient(cell: Cell) -> Iterator[Run]:
        function, x, y = cell.wrap(loss), cell["scores"], targets(cell)
        yield lambda: (function(x, y), None)

    def half(cell: Cell) -> Iterator[Run]:
        y = targets(cell)
        yield cell.differentiate(loss, cell["scores"].bfloat16(), y.bfloat16() if y.is_floating_point() else y)

    return {
        "weights": lambda cell: [cell.differentiate(weighted, cell["scores"], targets(cell), cell["weights"])],
        "unreduced": lambda cell: [cell.differentiate(terms, cell["scores"], targets(cell), upstream=cell["upstream"])],
        "no_gradient": no_gradient,
        "three_axes": plain(lambda x, y: loss(x.flatten(0, 1), y)),
        "transposed": lambda cell: [cell.differentiate(loss, cell["scores"].T, targets(cell))],
        "half": half,
    }


OPS: dict[str, Op] = {name: plain(loss) for name, loss in LOSSES.items()}
OPS["cumulative_link"] = lambda cell: [
    cell.differentiate(cumulative_link, cell["scores"], cell["labels"], cell.parameter("cuts"))
]
for family in ("cross_entropy", "binary_cross_entropy"):
    OPS |= {f"{family}/{name}": op for name, op in variants(LOSSES[family]).items()}
