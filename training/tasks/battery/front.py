"""A battery model's features: how far a window is above the pack's baseline, and for how long it has been.

The state tensor is the window's `Context`, two equal halves, and the `Extras`. The monitor writes the first
and the last. One half is for charging and one for the rest of the time. Each has its counts, and a baseline
and trail for each kind of spread.

A phase is one charge, or one stretch of rest. A trail holds the excesses of the latest phases and windows.

When the monitor asks about a single cell, that cell's latest excesses take the place of the window's. So the
members judge a pack of any size, and a model that has never seen single cells can still judge them.
"""

import torch
from torch import Tensor, nn

from edge.core.card import State
from edge.signals.battery.chemistry import GROSS_DEGREES, NOTABLE_DEGREES
from edge.signals.battery.layout import LAYOUT, Context, Extras
from edge.signals.battery.readings import CELL_MAX, CELL_MIN, CURRENT, SOC, TEMP_MAX, TEMP_MIN
from training.tasks.battery.baseline import Baseline, Prior
from training.tasks.battery.packs import VOLTS_WEIGHT

WINDOW = 6  # rows
EXCESSES = ("lasting", "now", "recent", "phase", "previous", "earlier", "twice", "thrice")
FEATURES = (*EXCESSES, "weight", "charging", "of_cell", "days")

_CELLS = Prior(0.02, 0.02, range(20, 101, 5), packs=0.6, soc=0.35, reach=22, current=0.18, temperature=0.07)
_DEGREES = Prior(10.0, 2.5, (20, 60, 100), packs=0.2, soc=0.08, reach=50, current=0.06, temperature=0.04)

CHARGES_TO_LEARN = 4
WINDOWS_TO_LEARN = 12
RESTS_TO_LEARN = 2000  # windows, about eight days; baselines of the first layout have no count of days
_RESTS_TO_JUDGE = 40
REST_SLACK = 1.5  # loads and weather move a pack at rest more than a charger does
_KNOWN = 0.04  # the doubt under which a baseline is final
_SURE, _ROUGH = 0.12, 0.25  # doubts under which a forecast judges any spread, and one far above it
_TRAIL = 6  # the phase's mean and weight, the two phases before it, and the last two windows
_SPAN = 10.0  # the windows that a phase's mean remembers


class _Spread(nn.Module):
    """Follows one kind of spread. Excesses are multiples of the notable one."""

    def __init__(self, prior: Prior, importance: float) -> None:
        super().__init__()
        self.importance = importance
        self.baseline = Baseline(prior)
        self.size = self.baseline.size + _TRAIL

    def forward(
        self,
        state: Tensor,
        spread: Tensor,
        conditions: Tensor,
        notable: Tensor,
        gross: Tensor,
        usable: Tensor,
        fresh: Tensor,
        ready: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The features, the evidence and the next state."""
        trail, memory = state[:, :_TRAIL], state[:, _TRAIL:]
        mean, weight, previous, earlier, last, second_last = torch.split(trail, 1, 1)
        forecast = self.baseline.forecast(memory, conditions)
        doubt = forecast.doubt * (forecast.expected + self.baseline.prior.offset) / notable
        excess = (spread - forecast.expected) / notable
        # Even a rough forecast can judge a spread far above it.
        far_above = excess > 1 + 4 * doubt
        sure = (doubt < 0.35) | (forecast.doubt < _SURE) | (far_above & (forecast.doubt < _ROUGH))
        judged = ready * usable * sure.float()
        now = (excess - torch.relu(doubt - 0.12)).clamp(-1, 8)

        # A phase that is over joins the past, in proportion to how much of it was judged.
        ended = fresh * (weight / 2).clamp(0, 1)
        earlier = torch.lerp(earlier, previous, ended)
        previous = torch.lerp(previous, mean, ended)
        weight = (weight * (1 - fresh) + judged).clamp(0, _SPAN)
        recent = torch.minimum(now, torch.minimum(last, second_last))
        # Once a phase has a mean, a window can pull on it only as hard as its neighbours bear out.
        pull = torch.where(weight > 2.5, torch.minimum(now, torch.maximum(mean + 0.5, recent)), now)
        mean = mean + judged * (pull - mean) / weight.clamp(min=1)
        twice = torch.minimum(mean, previous)
        lasting = torch.maximum(twice, torch.minimum(mean, recent) / 2)
        excesses = [lasting, now, recent, mean, previous, earlier, twice, torch.minimum(twice, earlier)]
        features = [self.importance * torch.cat(excesses, 1), weight]

        # After the first charges it learns only conditions that are still new, and without the drift that
        # known ones show. So the baseline stays that of the pack as it was, however slowly a fault grows.
        drift = torch.relu(previous + torch.minimum(mean, earlier)) / 2
        novel = (forecast.doubt > _KNOWN) & (excess - drift < 0.3 + 2 * doubt) & (previous < 0.6)
        wanted = usable * (spread < gross).float() * torch.maximum(1 - ready, novel.float())
        memory = self.baseline.learn(memory, forecast, spread - drift * notable, wanted)
        last, second_last = torch.lerp(last, now, judged), torch.lerp(second_last, last, judged)
        state = torch.cat([mean, weight, previous, earlier, last, second_last, memory], 1)
        evidence = torch.cat([spread, forecast.expected, lasting, judged], 1)
        return torch.cat(features, 1), evidence, state


class BatteryFront(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cells, self.degrees = _Spread(_CELLS, VOLTS_WEIGHT), _Spread(_DEGREES, 1.0)
        self.parts = [1, 1, 1, self.cells.size, self.degrees.size]
        self.sections = [len(Context._fields), sum(self.parts), sum(self.parts), len(Extras._fields)]

    @property
    def state(self) -> State:
        return State(sum(self.sections), LAYOUT)

    def forward(self, windows: Tensor, state: Tensor) -> dict[str, Tensor]:
        context, at_rest, on_charge, extras = torch.split(state, self.sections, 1)
        by_days, gross, of_cell, days, cell_excesses = torch.split(extras, [1, 1, 1, 1, 3], 1)
        of_cell = (of_cell > 0.5).float()
        flags = (context[:, 1:] > 0.5).float()
        charging, fresh, between_knees, thermal = torch.split(flags, 1, 1)
        on = charging > 0.5
        phases, seen, pending, cells, degrees = torch.split(
            torch.where(on, on_charge, at_rest), self.parts, 1
        )

        # The middle of the window while charging. Otherwise its quiet end, as changing loads widen spreads.
        columns = windows.unbind(2)
        spreads = [columns[CELL_MAX] - columns[CELL_MIN], columns[TEMP_MAX] - columns[TEMP_MIN]]
        readings = torch.stack([*spreads, columns[SOC], columns[CURRENT].abs(), columns[TEMP_MIN]], 1)
        ranked = readings.sort(2).values
        middle = ranked[:, :, WINDOW // 2 - 1 : WINDOW // 2 + 1].mean(2)
        volts, apart = torch.split(torch.where(on, middle[:, :2], ranked[:, :2, 1]), 1, 1)
        conditions = middle[:, 2:]

        notable = context[:, :1].clamp(min=0.01)  # the self-test's state is random
        slack = REST_SLACK + (1 - REST_SLACK) * charging
        enough = seen >= torch.where(on, WINDOWS_TO_LEARN, _RESTS_TO_JUDGE)
        shared = fresh, (enough & (_progress(on_charge, at_rest, by_days) >= 1)).float()
        by_cells, cell_evidence, cells = self.cells(
            cells, volts, conditions, notable * slack, gross, between_knees, *shared
        )
        by_heat, heat_evidence, degrees = self.degrees(
            degrees, apart, conditions, NOTABLE_DEGREES * slack, GROSS_DEGREES, thermal, *shared
        )

        # A charge counts towards the baseline once it has given a window that can be learned from.
        good = between_knees * (volts < gross).float()
        pending = torch.maximum(pending, torch.maximum(fresh, (phases < 0.5).float()))
        half = [phases + pending * good, seen + good, pending * (1 - good), cells, degrees]
        after = torch.cat(half, 1)
        at_rest, on_charge = torch.where(on, at_rest, after), torch.where(on, after, on_charge)

        # The members see the stronger evidence, whichever it is.
        evidence = torch.stack([cell_evidence, heat_evidence], 1)
        judged = evidence[:, :, 3]
        stronger = by_cells[:, :1] + 100 * judged[:, :1] >= by_heat[:, :1] + 100 * judged[:, 1:]
        of_window = torch.cat([torch.where(stronger, by_cells, by_heat), charging], 1)
        features = torch.where(of_cell > 0.5, _cell_features(cell_excesses), of_window)
        return {
            "features": torch.cat([features, of_cell, of_cell * days.clamp(0, _SPAN)], 1),
            "table": features[:, [EXCESSES.index("recent")]],
            "judged": torch.maximum(judged.amax(1, keepdim=True), of_cell),
            "evidence": evidence,
            "progress": _progress(on_charge, at_rest, by_days),
            "next_state": torch.cat([context, at_rest, on_charge, extras], 1),
        }


class BatteryBack(nn.Module):
    """Passes on what the monitor needs. A window that could not be judged scores 0."""

    def forward(self, views: dict[str, Tensor], scores: Tensor) -> dict[str, Tensor]:
        fault = scores[:, 1:] * views["judged"]
        passed = {name: views[name] for name in ("evidence", "progress", "next_state")}
        return {"scores": torch.cat([1 - fault, fault], 1), **passed}


def _cell_features(excesses: Tensor) -> Tensor:
    """A cell's three latest samples, as if they were three whole charges."""
    now, previous, earlier = torch.split(excesses.clamp(-1, 8), 1, 1)
    twice = torch.minimum(now, previous)
    thrice, one = torch.minimum(twice, earlier), torch.ones_like(now)
    return torch.cat([thrice, now, thrice, now, previous, earlier, twice, thrice, _SPAN * one, one], 1)


def _progress(on_charge: Tensor, at_rest: Tensor, by_days: Tensor) -> Tensor:
    by_charges = torch.minimum(on_charge[:, :1] / CHARGES_TO_LEARN, on_charge[:, 1:2] / WINDOWS_TO_LEARN)
    return torch.maximum(torch.maximum(by_charges, by_days), at_rest[:, 1:2] / RESTS_TO_LEARN).clamp(0, 1)
