"""Where two models differ on the same recordings."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import zip_longest

from training.pipeline.report.outcomes import FALSE_ALARM, FOUND, MISS, OutcomeRow, events, outcomes
from training.pipeline.report.words import lapse
from training.pipeline.trial import Trial

type Change = tuple[str, OutcomeRow]  # in words, and the newer model's row if it has one


def changes(old: Trial, new: Trial) -> tuple[str, list[tuple[str, str, str]]]:
    """A heading, and for each change what it is, in which recording, and when.

    Alerts count as the same one if they are no further apart than a window or a holdoff.
    """
    cards = (old.card, new.card)
    near = max(max(card.window / card.rate, card.policy.holdoff) for card in cards if card.policy)
    found = list(_events(old, new, near))
    sides: dict[tuple[object, ...], tuple[list[OutcomeRow], list[OutcomeRow]]] = defaultdict(lambda: ([], []))
    for side, trial in enumerate((old, new)):
        for row in outcomes(trial):
            if row.outcome not in (FOUND, MISS):
                kind = None if row.outcome == FALSE_ALARM else (row.said, row.severity)
                sides[row.number, row.outcome, kind][side].append(row)
    for before, after in sides.values():
        found += _alerts(before, after, near)
    found.sort(key=lambda change: (change[1].number, change[1].t))
    heading = f"From {old.name} to {new.name}: {len(found) or 'nothing'} changed"
    return heading, [(words, row.recording, row.when) for words, row in found]


def _events(old: Trial, new: Trial, near: float) -> Iterator[Change]:
    for before, after in zip(events(old), events(new), strict=True):
        if before.outcome != after.outcome:
            yield "now found" if after.outcome == FOUND else "now missed", after
        elif abs(after.t - before.t) > near:
            yield f"found {_moved(before, after)}", after


def _alerts(before: list[OutcomeRow], after: list[OutcomeRow], near: float) -> Iterator[Change]:
    """Of one recording and kind. A false alarm at another time is another one; other alerts have moved."""
    gone = [row for row in before if all(abs(row.t - other.t) > near for other in after)]
    come = [row for row in after if all(abs(row.t - other.t) > near for other in before)]
    for was, now in zip_longest(gone, come):
        if was and now and was.outcome != FALSE_ALARM:
            yield f"{now.said} {now.severity} comes {_moved(was, now)}", now
            continue
        if was:
            yield f"{was.outcome} gone", was
        if now:
            yield f"new {now.outcome}", now


def _moved(before: OutcomeRow, after: OutcomeRow) -> str:
    return f"{lapse(abs(after.t - before.t))} {'later' if after.t > before.t else 'earlier'}"
