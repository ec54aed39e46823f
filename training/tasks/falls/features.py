"""What a wrist does around an impact, in terms that stay the same however the band is turned or mirrored.

The graph finds the peak itself and looks at the same stretch around it, wherever the hop happened to fall.
An `impact` is that stretch, as channels by rows. It holds three channels, or six with the gyroscope.
It is `narrow` when it holds only what every band can measure: three axes, up to 2 g.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn

from edge.core.card import Gate

RATE = 25.0
BEFORE, AFTER = 104, 72  # rows: enough to tell a fall from one more stride, and an alert within 4 s
ROWS = BEFORE + AFTER
HOP = 20
WINDOW = ROWS + HOP - 1
WARMUP = HOP + AFTER + 13  # a peak in a run's first half second has too little before it to judge
NARROW_RANGE = 1.95  # g on each axis, which even a 2 g sensor reads truly
# Peaks over the ceiling count as equal, so that a fall is not hidden by the strides of a jog, and so that the
# same windows are judged on every band. A lower floor than this let no more of the public falls through.
_CEILING = 1.9
# A wrist that reaches the ceiling in each of the last five seconds is exercising. That halves the cost of it.
_RHYTHM = tuple(range(WINDOW - 125, WINDOW, 25))
GATE = Gate(
    start=BEFORE, stop=BEFORE + HOP, floor=1.4, dominance=0.99, reach=25, ceiling=_CEILING, rhythm=_RHYTHM
)

_PHASES = (-BEFORE, -50, -25, -12, -4, 4, 12, 25, 45, AFTER)  # rows from the peak
_POSTURES = ((-50, -18), (30, 70), (-2, 3), (-BEFORE, -50))  # before, after, at the impact, and long before
_BIN = 16  # rows over which extremes are taken
ROW = torch.arange(ROWS)
# `smoothed` takes a Gaussian mean around every fourth row, and spreads those means back over all rows.
_GAUSSIANS = nn.functional.threshold(torch.exp(-((ROW[:, None] - ROW[2::4] + 0.5) / 5).square()), 1e-4, 0.0)
_TO_KNOTS, _FROM_KNOTS = _GAUSSIANS / _GAUSSIANS.sum(0), _GAUSSIANS.T / _GAUSSIANS.sum(1)
_GROWTH = torch.exp((ROW - ROWS / 2) / 15)  # With it, a running sum forgets over about 15 rows.


def _averages(stretches: list[tuple[int, int]]) -> Tensor:
    matrix = torch.zeros(ROWS, len(stretches))
    for column, (start, stop) in enumerate(stretches):
        matrix[BEFORE + start : BEFORE + stop, column] = 1 / (stop - start)
    return matrix


_PHASE_MEANS, _POSTURE_MEANS = _averages(list(pairwise(_PHASES))), _averages(list(_POSTURES))


def narrowed(impact: Tensor) -> Tensor:
    """What any band can tell: the accelerometer alone, as far as a 2 g one reads it."""
    return impact[:, :3].clamp(-NARROW_RANGE, NARROW_RANGE)


def series(impact: Tensor) -> Tensor:
    """Twelve series of an impact, and four more with a gyroscope, all of about the same size."""
    accel = impact[:, :3]
    smooth = smoothed(accel)
    up, square = unit(smooth), squared(accel)
    # Each size has a floor, below which a sensor shows only its own noise.
    sizes = [
        square + 0.3**2,
        squared(_changes(accel)) + 0.04**2,
        squared(_changes(up)) + 0.008**2,
        squared(smooth) + 0.5**2,
        squared(accel - smooth) + 0.04**2,
    ]
    if impact.shape[1] > 3:
        spin = impact[:, 3:] / 100
        sizes += [
            squared(spin) + 0.1**2,
            squared(_changes(spin)) + 0.06**2,
            squared(smoothed(spin)) + 0.1**2,
            _dot(spin, up).square() + 0.1**2,
        ]
    excess = square.sqrt() - 1
    speed = (excess.clamp(max=2) * _GROWTH).cumsum(2) * (0.3 / _GROWTH)  # upwards, roughly
    postures = unit(accel @ _POSTURE_MEANS).transpose(1, 2)
    along = torch.cat([_dot(accel, up) - 1, speed, postures[:, :3] @ accel], 1)
    lightness = 2 * excess.clamp(max=0.3)
    compressed = [0.4 * torch.cat(sizes, 1).log(), along / (1 + along.abs()).sqrt()]
    return torch.cat([*compressed, postures[:, 3:] @ up, lightness], 1)


class ImpactFeatures(nn.Module):
    """The front of the graph. Without `summaries`, it gives only the impact and whether it is judged."""

    def __init__(self, *, summaries: bool = True) -> None:
        super().__init__()
        self.summaries = summaries

    def forward(self, windows: Tensor) -> dict[str, Tensor]:
        signal = windows.transpose(1, 2)
        power = narrowed(signal).square().sum(1)
        peak, offset = power[:, GATE.start : GATE.stop].max(1, keepdim=True)
        nearby = power[:, GATE.start - GATE.reach : GATE.stop + GATE.reach].amax(1, keepdim=True)
        quietest = power[:, _RHYTHM[0] :].reshape(-1, len(_RHYTHM), 25).amax(2).amin(1, keepdim=True)
        # A shade stricter than the device's gate, so that every window which it skips scores exactly 0.
        judged = (peak >= nearby.clamp(1.001 * GATE.floor**2, _CEILING**2)) & (quietest < 0.999 * _CEILING**2)
        impact = signal.gather(2, (offset + ROW).unsqueeze(1).repeat(1, 6, 1))
        views = {"impact": impact, "judged": judged.float()}
        return views | _summaries(impact) if self.summaries else views


class GatedScores(nn.Module):
    """The back of the graph: a window without a peak of its own is normal, whatever the members say."""

    def forward(self, views: dict[str, Tensor], scores: Tensor) -> dict[str, Tensor]:
        event = scores[:, 1:] * views["judged"]
        return {"scores": torch.cat([1 - event, event], 1)}


def _summaries(impact: Tensor) -> dict[str, Tensor]:
    """What the general kinds of member read: the narrow series, and statistics of them."""
    values = series(narrowed(impact))
    means = values @ _PHASE_MEANS
    spreads = (((values * values) @ _PHASE_MEANS - means * means).abs() + 1e-2).sqrt()
    signed = torch.cat([values[:, :3], -values[:, :1]], 1)  # force, jolt, turn, lightness
    extremes = signed.reshape(-1, 4 * ROWS // _BIN, _BIN).amax(2)
    return {"series": values, "statistics": torch.cat([means.flatten(1), spreads.flatten(1), extremes], 1)}


def smoothed(values: Tensor) -> Tensor:
    """Over half a second, which leaves mostly gravity."""
    return values @ _TO_KNOTS @ _FROM_KNOTS


def squared(vectors: Tensor) -> Tensor:
    return _dot(vectors, vectors)


def unit(vectors: Tensor) -> Tensor:
    return vectors / (squared(vectors) + 1e-4).sqrt()


def _dot(ours: Tensor, theirs: Tensor) -> Tensor:
    return (ours * theirs).sum(1, keepdim=True)


def _changes(values: Tensor) -> Tensor:
    return values - torch.cat([values[:, :, :1], values[:, :, :-1]], 2)
