"""What a model file keeps of how it was made, with nobody's samples or names. A device never reads it."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import onnx

from edge.core.model import Model
from firmware_bridge.errors import UserError
from training.datasets.fingerprints import unpack
from training.datasets.recording import BY_PUBLISHER, BY_SIMULATION, Recording
from training.pipeline.recipe import Levels
from training.pipeline.windows import Mask

_KEY = "edgefuse.training.1"  # in the file's metadata; another form of it would take the next number


class Provenance(msgspec.Struct, frozen=True, kw_only=True):
    recipe: dict[str, Any]
    normal_hours: dict[str, float]  # of each kind of data, on which the thresholds were set
    learned: bytes  # fingerprints of the recordings that it was trained on
    held_out: bytes  # and of those that were kept from it

    @property
    def levels(self) -> Levels:
        alarm = self.recipe["alarm"]
        return Levels(**{key: alarm[key] for key in Levels.__struct_fields__ if key in alarm})

    def properties(self) -> dict[str, str]:
        return {_KEY: msgspec.json.encode(self).decode()}


def read_provenance(path: Path) -> Provenance | None:
    """A model from an earlier release has none."""
    properties = {each.key: each.value for each in onnx.load(path, load_external_data=False).metadata_props}
    try:
        return msgspec.json.decode(properties.get(_KEY, ""), type=Provenance)
    except msgspec.DecodeError:
        return None


def earlier_folds(folder: Path) -> list[Path]:
    """The folds' models that were kept there. Any other file with such a name is the user's, and an error."""
    paths = [path for path in folder.glob("fold-*.onnx") if re.fullmatch("fold-[1-9][0-9]*", path.stem)]
    for path in paths:
        try:  # only a final model's card says by which method it was measured
            is_fold = "method" not in Model(path).card.validation and read_provenance(path) is not None
        except UserError, OSError:
            is_fold = False
        if not is_fold:
            raise UserError(f"{path} is not a fold's model from this release; move it, or use another folder")
    return paths


def learned_and_held_out(model: Model, recordings: Sequence[Recording]) -> tuple[Mask, Mask]:
    """Which recordings it was trained on, and which were kept from it.

    A model from an earlier release has only its card, which names public data sets and held-out groups.
    """
    sets, groups = (str(model.card.validation.get(key, "")).split(", ") for key in ("trained on", "held out"))
    named = np.isin([each.group for each in recordings], groups)
    if known := read_provenance(model.path):
        return _recognised(recordings, known.learned), named | _recognised(recordings, known.held_out)
    public = [each.labelled_by == BY_PUBLISHER and each.source in sets for each in recordings]
    return np.array(public, bool) & ~named, named


def describe_origin(learned: Sequence[Recording], unseen: Sequence[Recording]) -> dict[str, Any]:
    """For a model's card, which names only public data sets, and only their numbered people."""
    groups = {each.group for each in learned if not each.clip}
    unseen = [each for each in unseen if each.group not in groups]
    public = sorted({each.group for each in unseen if each.labelled_by == BY_PUBLISHER})
    origin = {
        "trained on": ", ".join(dict.fromkeys(public_sources(learned))),
        "groups": len(groups),
        "groups held out": len({each.group for each in unseen}),
        "held out": ", ".join(public),
    }
    return {name: value for name, value in origin.items() if value}


def public_sources(recordings: Iterable[Recording]) -> list[str]:
    """Each one's data set. A folder's name may be a person's, so it is not given."""
    public = (BY_PUBLISHER, BY_SIMULATION)
    return [each.source if each.labelled_by in public else "private recordings" for each in recordings]


def _recognised(recordings: Sequence[Recording], packed: bytes) -> Mask:
    known = set(unpack(packed).tolist())
    return np.array([not known.isdisjoint(each.fingerprints.tolist()) for each in recordings], bool)
