"""What one pack's spread usually is, by state of charge, current and temperature.

It is a Bayesian linear regression on piecewise-linear curves, updated one window at a time. So it has a fixed
size, fills the gaps between the conditions that it has seen, and knows where it is only guessing.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

_diagonal: Callable[..., Tensor] = torch.block_diag
_NOISE = 0.1  # the standard deviation of one window's logarithm
_AMPERES = (0.0, 2.0, 6.0, 15.0, 35.0, 80.0, 180.0, 500.0)
_DEGREES = (-10.0, 5.0, 15.0, 25.0, 45.0)


class Prior(NamedTuple):
    """What packs are like before this one is seen. Spreads are modelled as log(spread + offset)."""

    offset: float
    usual: float  # a spread
    socs: Sequence[int]  # the knots of its curve over the state of charge
    # Standard deviations:
    packs: float  # from one pack to another
    soc: float  # over the state of charge
    reach: float  # (the percentage points over which that curve holds together)
    current: float  # from one knot to the next, at high currents
    temperature: float


class Forecast(NamedTuple):
    expected: Tensor
    doubt: Tensor  # the standard deviation of the logarithm
    basis: Tensor
    gain: Tensor  # the covariance times the basis


class Baseline(nn.Module):
    """Its memory is the weights, and how far their covariance has shrunk: all zeros for an unknown pack."""

    def __init__(self, prior: Prior) -> None:
        super().__init__()
        self.prior = prior
        axes = [torch.tensor(prior.socs, dtype=torch.float32), torch.tensor(_AMPERES), torch.tensor(_DEGREES)]
        self.width = sum(map(len, axes))
        self.size = self.width * (self.width + 1)
        self.axis = _diagonal(*(torch.ones(1, len(knots)) for knots in axes))
        self.knots = torch.cat(axes)
        endless = torch.tensor([1e9])  # past its last knot, a curve stays level
        self.before = torch.cat([torch.cat([endless, knots.diff()]) for knots in axes])
        self.after = torch.cat([torch.cat([knots.diff(), endless]) for knots in axes])

        apart = 3**0.5 * (axes[0][:, None] - axes[0]).abs() / prior.reach
        steps = prior.current * torch.linspace(0.3, 1.2, len(_AMPERES))
        self.covariance = _diagonal(
            prior.packs**2 + prior.soc**2 * (1 + apart) * torch.exp(-apart),
            _random_walk(steps),
            _random_walk(prior.temperature * torch.tensor([0.5, 0.8, 1.2, 2.0, 2.5])).flip(0, 1),
        )

    def forecast(self, memory: Tensor, conditions: Tensor) -> Forecast:
        """`conditions` are the state of charge, the size of the current, and the temperature."""
        past = conditions @ self.axis - self.knots
        basis = torch.relu(1 - torch.maximum(past / self.after, -past / self.before))
        weights, shrunk = memory[:, : self.width], memory[:, self.width :].reshape(-1, self.width, self.width)
        gain = ((self.covariance - shrunk) @ basis[:, :, None])[:, :, 0]
        logarithm = (weights * basis).sum(1, keepdim=True).clamp(-3, 3)
        expected = (self.prior.usual + self.prior.offset) * logarithm.exp() - self.prior.offset
        doubt = (gain * basis).sum(1, keepdim=True).clamp(1e-6, 4).sqrt()
        return Forecast(expected, doubt, basis, gain)

    def learn(self, memory: Tensor, forecast: Forecast, spread: Tensor, wanted: Tensor) -> Tensor:
        """The memory after seeing `spread`, where `wanted` is 1, and as it was where it is 0."""
        offset = self.prior.offset
        surprise = torch.log((spread.clamp(min=0) + offset) / (forecast.expected + offset))
        variance = forecast.doubt**2 + _NOISE**2
        surprise = torch.minimum(surprise, 3 * variance.sqrt())  # one wild window moves it little
        step = forecast.gain * wanted / variance
        shrink = (step[:, :, None] * forecast.gain[:, None, :]).flatten(1)
        return memory + torch.cat([step * surprise, shrink], 1)


def _random_walk(steps: Tensor) -> Tensor:
    variance = (steps**2).cumsum(0)
    return torch.minimum(variance[:, None], variance)
