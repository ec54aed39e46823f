"""A small convolutional network over a window's series, trained mostly on the rows that it finds hard."""

import math

import torch
from torch import Tensor, nn

from training.ensemble.learners.network import TorchClassifier

_ROUND = 25  # batches drawn at once
_HARDEST, _EASIEST = 0.3, 0.02  # a row's chance of being drawn follows its last error, within these bounds


class _Image(nn.Module):
    """As an image one row high, for which both torch and onnxruntime have much faster convolutions."""

    def forward(self, series: Tensor) -> Tensor:
        image = series.unsqueeze(2)
        return image.contiguous(memory_format=torch.channels_last) if self.training else image


class _Peaks(nn.Module):
    """How strongly each pattern shows anywhere in the window, and on average."""

    def forward(self, image: Tensor) -> Tensor:
        return image.amax((2, 3)) + image.mean((2, 3))


def convolutional(shape: tuple[int, ...], classes: int, *, widths: list[int], aligned: bool) -> nn.Module:
    """Each layer halves the length. Where windows are aligned on a peak, it matters when a pattern shows."""
    layers: list[nn.Module] = [_Image()]
    channels, length = shape
    for width in widths:
        layers += [
            nn.Conv2d(channels, width, (1, 5), (1, 2), (0, 2), bias=False),
            nn.BatchNorm2d(width),
            nn.ReLU(),
        ]
        channels, length = width, math.ceil(length / 2)
    summary, size = (nn.Flatten(), channels * length) if aligned else (_Peaks(), channels)
    return nn.Sequential(
        *layers, summary, nn.Dropout(0.2), nn.Linear(size, 32), nn.ReLU(), nn.Linear(32, classes)
    )


class HardRowsClassifier(TorchClassifier):
    """Most windows are plainly normal, and steps spent on them teach nothing. Calibration undoes the bias."""

    def _train(self, network: nn.Module, rows: Tensor, y: Tensor, weight: Tensor) -> None:
        steps = self.epochs * math.ceil(len(rows) / self.batch_size)
        rounds = math.ceil(min(steps, self.max_steps or steps) / _ROUND)
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=self.weight_decay, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimiser, self.learning_rate, rounds * _ROUND, pct_start=0.15
        )
        errors = torch.ones(len(rows))
        for _ in range(rounds):
            chances = weight * (errors.clamp(max=_HARDEST) + _EASIEST)
            for batch in torch.multinomial(chances, _ROUND * self.batch_size, replacement=True).chunk(_ROUND):
                losses = nn.functional.cross_entropy(network(rows[batch]), y[batch], reduction="none")
                errors[batch] = 1 - torch.exp(-losses.detach())
                optimiser.zero_grad()
                torch.autograd.backward(losses.mean())
                optimiser.step()
                schedule.step()
