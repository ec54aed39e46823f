"""Small networks that read a window's series itself, as channels by time."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from training.pipeline.hard_rows import SeriesNetwork


def series_networks(*, aligned: bool) -> dict[str, Callable[..., SeriesNetwork]]:
    """The kinds of member that a recipe can name, beside the ensemble's own."""
    return {
        "cnn": partial(SeriesNetwork, layers=partial(convolutional, aligned=aligned)),
        "gru": partial(SeriesNetwork, layers=recurrent, widths=(16, 24, 32)),
    }


class _AsImage(nn.Module):
    """As an image one row high, for which both torch and onnxruntime have much faster convolutions."""

    def forward(self, series: Tensor) -> Tensor:
        image = series.unsqueeze(2)
        return image.contiguous(memory_format=torch.channels_last) if self.training else image


class _PoolOverTime(nn.Module):
    """How strongly each pattern shows anywhere in the window, and on average."""

    def forward(self, image: Tensor) -> Tensor:
        return image.amax((2, 3)) + image.mean((2, 3))


class _LastGruState(nn.Module):
    """What a GRU retains after reading the patterns in order."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gru = nn.GRU(width, width)

    def forward(self, image: Tensor) -> Tensor:
        last: Tensor = self.gru(image.flatten(2).permute(2, 0, 1))[1][0]
        return last


def convolutional(shape: tuple[int, ...], classes: int, widths: Sequence[int], *, aligned: bool) -> nn.Module:
    """Layers that give logits. Where windows are aligned on a peak, it matters when a pattern shows."""
    length = math.ceil(shape[1] / 2 ** len(widths))
    summary, size = (nn.Flatten(), widths[-1] * length) if aligned else (_PoolOverTime(), widths[-1])
    head = [nn.Dropout(0.2), nn.Linear(size, 32), nn.ReLU(), nn.Linear(32, classes)]
    return nn.Sequential(*_convolutions(shape[0], widths), summary, *head)


def recurrent(shape: tuple[int, ...], classes: int, widths: Sequence[int]) -> nn.Module:
    head = [nn.Dropout(0.2), nn.Linear(widths[-1], classes)]
    return nn.Sequential(*_convolutions(shape[0], widths), _LastGruState(widths[-1]), *head)


def _convolutions(channels: int, widths: Sequence[int]) -> list[nn.Module]:
    """Each convolution halves the length."""
    layers: list[nn.Module] = [_AsImage()]
    for before, width in zip([channels, *widths], widths, strict=False):
        layers += [
            nn.Conv2d(before, width, (1, 5), (1, 2), (0, 2), bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(),
        ]
    return layers
