"""A user's own recordings: labels from folders, a column or intervals; groups from a column or the path."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby, islice, pairwise
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from firmware_bridge.conventions.names import bare
from firmware_bridge.errors import UserError
from firmware_bridge.recordings import Layout, list_columns, read_labelled
from firmware_bridge.signals import Block, Floats, Signal
from training.datasets.intervals import Intervals
from training.datasets.labels import BINARY, canonical
from training.datasets.lazy import read_lazily, size_of
from training.datasets.paths import RecordingPath, find_intervals, find_places
from training.datasets.recording import BY_FOLDER, BY_NOTHING, FALL, NORMAL, Recording, Span, in_pieces

LABEL_HEADINGS = ("label", "class", "activity", "fall", "isfall", "anomaly", "isanomaly", "event", "target")
GROUP_HEADINGS = ("group", "person", "subject", "participant", "user", "machine", "device")

type Stretch = tuple[str, Block, list[Span]]  # rows of one group, with what the label column says of them


class Labelling(NamedTuple):
    label_column: str | None = None
    intervals: Path | None = None
    group_column: str | None = None
    group_pattern: str | None = None
    ignore: tuple[str, ...] = ()  # headings
    expected: frozenset[str] = frozenset()  # the labels that a model knows, or that an option names


def text_columns(path: Path, layout: Layout, labelling: Labelling) -> tuple[str | None, str | None]:
    """The headings of the labels and of the groups, where a file has them."""
    ignored = set(map(bare, labelling.ignore))
    usable = [name for name in list_columns(path, layout) if bare(name) not in ignored]
    headings = {re.sub("(id|name)$", "", bare(name)): name for name in usable}
    label = next((headings[name] for name in LABEL_HEADINGS if name in headings), None)
    group = next((headings[name] for name in GROUP_HEADINGS if name in headings), None)
    return labelling.label_column or label, labelling.group_column or (
        None if labelling.group_pattern else group
    )


def read_folder(
    root: Path, folders_given: Sequence[Path], signal: Signal, layout: Layout, labelling: Labelling
) -> list[Recording]:
    """The recordings under one of the arguments."""
    places = find_places(root, folders_given, labelling.expected)
    listed = labelling.intervals or find_intervals(root)
    intervals = Intervals(listed) if listed else None
    if not listed and (table := next(root.glob("*/**/labels.csv"), None)):
        raise UserError(f"{table} would not be read; give {table.parent} as an argument of its own")
    places = [place for place in places if not (listed and place.path.samefile(listed))]
    readers = [partial(_read_file, place, bool(intervals), signal, layout, labelling) for place in places]
    found = read_lazily(readers, size_of([place.path for place in places]), root.name)
    recordings = [(place.path, each) for place, own in zip(places, found, strict=True) for each in own]
    if not intervals:
        return [each for _, each in recordings]
    labelled = [
        replace(each, spans=intervals.spans(path, each.start, each.end), labelled_by="a table of intervals")
        for path, each in recordings
    ]
    intervals.check_used(everything=not labelling.intervals and root.is_dir())
    return labelled


def _read_file(
    place: RecordingPath, has_intervals: bool, signal: Signal, layout: Layout, labelling: Labelling
) -> list[Recording]:
    """A recording for each run of one group's rows."""
    label_column, group_column = text_columns(place.path, layout, labelling)
    by_path = not (label_column or has_intervals)
    usual_group = "" if group_column else place.group(labelling.group_pattern, labels=by_path)
    read = partial(_stretches, place.path, signal, layout, label_column, group_column)
    recordings = []
    for number, (group, stretches) in enumerate(groupby(read(), itemgetter(0))):
        spans: list[Span] = []
        fields = {"name": f"{place.path} ({group})", "source": place.source, "group": group or usual_group}
        pieces = (Recording.of(block, **fields) for block in in_pieces(_noting_spans(stretches, spans)))
        whole = next(pieces)
        for piece in pieces:  # a run of several pieces is not held, but read again when it is needed
            whole = whole.followed_by(piece, partial(_read_run, read, number))
        if label_column:
            whole = replace(whole, spans=tuple(spans), labelled_by=f"the column {label_column}")
        elif by_path and place.label is None:
            whole = replace(whole, unlabelled=((whole.start, whole.end),), labelled_by=BY_NOTHING)
        elif place.label:
            whole = replace(whole, spans=(Span(whole.start, whole.end, place.label),), labelled_by=BY_FOLDER)
        recordings.append(replace(whole, clip=by_path and place.is_clip))
    return recordings if len(recordings) > 1 else [replace(recordings[0], name=str(place.path))]


def _stretches(
    path: Path, signal: Signal, layout: Layout, label_column: str | None, group_column: str | None
) -> Iterator[Stretch]:
    for block, texts in read_labelled(path, signal, filter(None, (label_column, group_column)), layout):
        groups = texts[group_column] if group_column else np.full(1, "")
        for start, stop in _runs(groups, len(block.samples)):
            _, t = rows = block.rows(slice(start, stop))
            spans = _column_spans(texts[label_column][start:stop], t, label_column) if label_column else []
            yield str(groups[start]), rows, spans


def _noting_spans(stretches: Iterable[Stretch], spans: list[Span]) -> Iterator[Block]:
    """The stretches' blocks. Their spans are added to the list, where one may go on from the last."""
    for _, block, more in stretches:
        if spans and spans[-1].label == more[0].label:
            more[0] = more[0]._replace(start=spans.pop().start)
        spans += more
        yield block


def _read_run(read: Callable[[], Iterable[Stretch]], number: int) -> Iterator[Block]:
    _, stretches = next(islice(groupby(read(), itemgetter(0)), number, None))
    return (block for _, block, _ in stretches)


def _runs(values: NDArray[np.str_], rows: int) -> Iterator[tuple[int, int]]:
    return pairwise([0, *(np.flatnonzero(values[1:] != values[:-1]) + 1).tolist(), rows])


def _column_spans(labels: NDArray[np.str_], t: Floats, column: str) -> list[Span]:
    named = bare(column).removeprefix("is")  # a column called `fall` or `anomaly` holds yes or no
    spans = []
    for start, stop in _runs(labels, len(t)):
        label = str(labels[start])
        if named in (FALL, "anomaly") and canonical(label) in BINARY:
            label = named if BINARY[canonical(label)] else NORMAL
        spans.append(Span(t[start], t[stop - 1], label))
    return spans
