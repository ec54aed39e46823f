"""A wearer marks a repeated false alarm, and the model is trained again with those clips.

The model learns from WEDA alone, so that FallAllD's activities are new to it. The wearer and activity with
the most false alarms are taken; the first half of those alarms are marked, and the rest test the new model.

    python -m benchmarks.wrist.marked_clips
"""

import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.wrist.common import FALLALLD, LIGHT, WEDA, WISDM, read, run
from edge import Detector
from edge.core.events import Alert
from edge.core.model import Model
from edge.service.clips import FALSE_ALARM, ClipFolder
from firmware_bridge.signals import WRIST
from training.datasets.recording import Recording
from training.measure.summary import headline
from training.measure.trial import try_model


def main(folder: Path) -> None:
    before, after, clips = folder / "before.onnx", folder / "after.onnx", folder / "clips"
    options = ("--recipe", LIGHT, "--hold-out", "weda/U?[258]")
    run("train", WEDA, *options, "--out", before)

    model, recordings = Model(before), read(FALLALLD, WISDM)
    alarms: dict[tuple[str, str], list[tuple[Recording, Alert]]] = defaultdict(list)
    for each in recordings:
        for alert in () if each.spans else Detector(model).push(each.samples, each.t):
            assert isinstance(alert, Alert)
            alarms[each.group, each.activity].append((each, alert))
    (wearer, activity), repeated = max(alarms.items(), key=lambda item: len(item[1]))
    marked, later = repeated[: len(repeated) // 2], repeated[len(repeated) // 2 :]
    kept = ClipFolder(clips, len(marked))
    for number, (_, alert) in enumerate(marked):
        assert alert.clip
        kept.save("wrist", str(number), WRIST, alert.clip)
        kept.mark("wrist", str(number), FALSE_ALARM)
    run("train", WEDA, clips, *options, "--out", after)
    run("evaluate", before, after, WEDA, "--held-out", "--report", folder / "evaluation.html")

    print(f"{wearer}, {activity}: {len(marked)} false alarms marked")
    for path in (before, after):
        model = Model(path)
        again = sum(
            abs(event.t - alert.t) < 5
            for each, alert in later
            for event in Detector(model).push(each.samples, each.t)
        )
        print(f"{path.stem}: {again} of the {len(later)} later ones")
        theirs = [each for each in recordings if each.group == wearer]
        print(f"  all of the wearer's recordings: {headline(try_model(model, theirs))}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
