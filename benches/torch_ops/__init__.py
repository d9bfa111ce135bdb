"""PyTorch's side of each operation in `src/ops`, under the same name."""

from . import losses, regularizers, training, vocabulary
from .cell import Cell, Op, Outcome, Run

__all__ = ["OPS", "Cell", "Outcome", "Run"]

OPS: dict[str, Op] = losses.OPS | regularizers.OPS | training.OPS | vocabulary.OPS
