"""Nearest neighbours. Unlike scikit-learn's, they settle ties on the device just as in training."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from firmware_bridge.signals import Floats
from training.ensemble.learners.base import Learner, Standardise, float32, thin
from training.ensemble.member import Indices


@dataclass(eq=False, repr=False, kw_only=True)
class NearestNeighbours(Learner):
    """A weighted vote of the nearest standardised rows. All that tie for the last place take part."""

    n_neighbors: int = 5
    max_rows: int = 20_000
    random_state: int | None = 0

    def _learn(self, rows: Floats, y: Indices, weight: Floats) -> nn.Module:
        kept = thin(y, self.max_rows, self.random_state)
        votes = torch.eye(len(self.classes_))[y[kept]] * float32(weight[kept, None])
        count = min(self.n_neighbors, len(kept))
        return _NeighbourVote(Standardise(rows), torch.tensor(rows[kept]), votes, count)


class _NeighbourVote(nn.Module):
    def __init__(self, standardise: Standardise, stored: Tensor, votes: Tensor, count: int) -> None:
        super().__init__()
        self.standardise, self.count = standardise, count
        # Plain attributes keep their float64: in float32, rounding would decide who is nearest.
        points = standardise(stored.double())
        self.twice, self.norms, self.votes = (-2 * points.T).contiguous(), points.square().sum(1), votes

    def forward(self, rows: Tensor) -> Tensor:
        # These are the squared distances but for the row's own norm, which does not change their order.
        ranks = self.standardise(rows.double()) @ self.twice + self.norms
        last = ranks.topk(self.count, largest=False).values.amax(1, keepdim=True)
        tally = ((ranks <= last + 1e-9).float() @ self.votes).to(rows.dtype)
        shares: Tensor = tally / tally.sum(1, keepdim=True)
        return shares
