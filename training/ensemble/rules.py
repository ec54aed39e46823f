"""The rules that turn members' probabilities (rows, members, classes) into scores and weights.

`x * 0 + c` gives a constant the shape of the batch, in a way that an exported graph keeps for any batch.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

EDGE = 1e-4  # No member counts as surer than this, so weights stay finite and rounding cannot swing them.
_LEAST_WEIGHT = 1e-6  # added to every weight, so that members who all weigh nothing share equally
_TIE = 1e-6  # A member's probabilities that are this close tie for its vote.

# The paper's curves are symmetric about 0.5, so each is written in d = min(x, 1 - x), where floats are dense.
CURVES: dict[str, Callable[[Tensor], Tensor]] = {
    "tan": lambda d: torch.sin(math.pi * (0.5 - d)).abs() / torch.sin(math.pi * d),
    "sec": lambda d: 1 / torch.sin(math.pi * d),
    "fractional": lambda d: 1 / (d * (1 - d)),
    "mean": lambda d: d * 0 + 1,
}


def doubt(probabilities: Tensor) -> Tensor:
    """0 for a member that is certain and 0.5 for one that has no idea. With two classes, min(x, 1 - x)."""
    classes = int(probabilities.shape[-1])
    others = probabilities @ (1 - torch.eye(classes, dtype=probabilities.dtype))
    return (others.amin(-1) * (classes / (2 * classes - 2))).clamp(EDGE, 0.5)


def average(values: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """The paper's equation 5: the weighted mean over members, and the weights as shares of one."""
    shares = weights / weights.sum(1, keepdim=True)
    return (values * shares.unsqueeze(-1)).sum(1), shares


class Curve(nn.Module):
    """Each member weighs what a fixed function makes of its confidence."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name

    def forward(self, probabilities: Tensor) -> tuple[Tensor, Tensor]:
        return average(probabilities, CURVES[self.name](doubt(probabilities)) + _LEAST_WEIGHT)


class Learned(nn.Module):
    """Each member weighs what one scalar-to-scalar network, shared by all, makes of its probability.

    The paper lets weights take either sign, so that their sum can be zero. Here they are positive.
    """

    def __init__(self, seed: int, width: int = 16) -> None:
        super().__init__()
        random = torch.Generator().manual_seed(seed)
        self.slope = nn.Parameter(4 * torch.randn(width, generator=random))
        self.shift = nn.Parameter(2 * torch.randn(width, generator=random))
        self.blend = nn.Parameter(torch.zeros(width))  # a flat curve: any shape it takes is the data's

    def curve(self, x: Tensor) -> Tensor:
        hidden = torch.tanh((2 * x.unsqueeze(-1) - 1) * self.slope + self.shift)
        return (hidden * self.blend).sum(-1).clamp(-12, 12).exp()

    def forward(self, probabilities: Tensor) -> tuple[Tensor, Tensor]:
        x = probabilities[..., 1] if int(probabilities.shape[-1]) == 2 else 1 - doubt(probabilities)
        return average(probabilities, self.curve(x))


class Fixed(nn.Module):
    """Each member has one weight for all rows."""

    def __init__(self, shares: Tensor) -> None:
        super().__init__()
        self.shares = nn.Buffer(shares)

    def forward(self, probabilities: Tensor) -> tuple[Tensor, Tensor]:
        return average(probabilities, probabilities[..., 0] * 0 + self.shares)


class Majority(nn.Module):
    """Each member has one vote, which it splits between classes that tie."""

    def forward(self, probabilities: Tensor) -> tuple[Tensor, Tensor]:
        best = (probabilities >= probabilities.amax(-1, keepdim=True) - _TIE).to(probabilities.dtype)
        return average(best / best.sum(-1, keepdim=True), probabilities[..., 0] * 0 + 1)


class Stacking(nn.Module):
    """A logistic regression on all the probabilities. A member's weight is its share of the coefficients."""

    def __init__(self, members: int, classes: int) -> None:
        super().__init__()
        self.coefficients = nn.Parameter(torch.zeros(members * classes, classes))
        self.intercept = nn.Parameter(torch.zeros(classes))

    def forward(self, probabilities: Tensor) -> tuple[Tensor, Tensor]:
        scores = torch.softmax(probabilities.flatten(1) @ self.coefficients + self.intercept, -1)
        sizes = self.coefficients.abs().reshape(int(probabilities.shape[1]), -1).sum(1) + _LEAST_WEIGHT
        return scores, probabilities[..., 0] * 0 + sizes / sizes.sum()


class Reliable(nn.Module):
    """Each member weighs its own reliability times a power of the fractional curve, both learned.

    A power of 0 is a fixed weighting and 1 is the paper's rule, so the data says how far confidence counts.
    """

    def __init__(self, members: int) -> None:
        super().__init__()
        self.reliability = nn.Parameter(torch.zeros(members))
        self.power = nn.Parameter(torch.zeros(1))

    def forward(self, probabilities: Tensor) -> tuple[Tensor, Tensor]:
        confidence = CURVES["fractional"](doubt(probabilities)).log()
        power = self.power / 3  # so that the fit is slower to trust confidence than reliability
        return average(probabilities, torch.softmax(self.reliability + power * confidence, 1))
