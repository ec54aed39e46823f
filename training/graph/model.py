"""Writes a model file, after proving that it does what was trained."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from torch import nn

from edge.core.card import Card, metadata
from edge.core.model import MAX_BYTES, Model
from firmware_bridge.errors import UserError
from firmware_bridge.signals import Floats
from training.ensemble.fusion import Fusion
from training.ensemble.member import Member
from training.graph.builder import Arrays, Builder
from training.graph.members import add_member
from training.graph.probe import make_probe

_CHECKED_ROWS = 256
_TOLERANCE = 1e-3
_ON_AN_EDGE = 0.01  # the share of rows that may differ: one on a split, or between equally near neighbours


class Front:
    """A front module's graph, exported once. Calling it gives the features as the device makes them."""

    def __init__(self, front: nn.Module, windows: Floats, state: Floats | None = None) -> None:
        inputs = _inputs(windows[:2], None if state is None else state[:2])
        builder = Builder(inputs)
        tensors, views = builder.named_module(front, list(inputs), *inputs.values())
        self._names = list(views)
        # The prefix lets a view have the name of an input.
        examples = {f"view/{name}": values for name, values in views.items()}
        casts = [builder.op("Cast", tensor, to=onnx.TensorProto.FLOAT) for tensor in tensors.values()]
        self._run = _Runner(builder.finish(dict(zip(examples, casts, strict=True)), examples))

    def __call__(self, windows: Floats, state: Floats | None = None) -> Arrays:
        return dict(zip(self._names, self._run(_inputs(windows, state)).values(), strict=True))


def run_front(front: nn.Module, windows: Floats, state: Floats | None = None) -> Arrays:
    """The front's outputs, for training. For many calls, make one `Front`."""
    return Front(front, windows, state)(windows, state)


def write_model(
    path: str | Path,
    card: Card,
    *,
    front: nn.Module,
    members: Sequence[Member],
    fusion: Fusion,
    examples: Floats | Arrays,
    back: nn.Module | None = None,
    properties: dict[str, str] | None = None,
) -> Path:
    """Join the parts into one file. It replaces `path` only if it agrees with them, and loads.

    `front(windows[, state])` returns named tensors, which members read by their `view`. `back(views, scores)`
    returns further outputs by name. `examples` are real windows, or {"windows": ..., "state": ...}. They
    serve the checks; only each channel's mean and spread reach the file. `properties` are further metadata.
    """
    given = examples if isinstance(examples, dict) else {"windows": examples}
    picks = np.linspace(0, len(given["windows"]) - 1, min(len(given["windows"]), _CHECKED_ROWS)).astype(int)
    inputs = _inputs(**{name: values[picks] for name, values in given.items()})
    builder = Builder(inputs)
    tensors, _ = builder.named_module(front, list(inputs), *inputs.values())
    views = run_front(front, **inputs)

    raw = np.stack([member.probabilities(views[member.view]) for member in members], axis=1)
    columns = [_add_member(builder, member, tensors[member.view], views[member.view]) for member in members]
    stacked = builder.op("Reshape", builder.op("Concat", *columns, axis=1), np.array([-1, *raw.shape[1:]]))
    names = ("scores", "probabilities", "weights")
    outputs = dict(zip(names, builder.module(fusion, [stacked], raw), strict=True))
    expected = dict(zip(names, fusion.predict(raw), strict=True))
    if back is not None:
        sources = [*tensors.values(), outputs["scores"]]
        further, values = builder.named_module(back, sources, views, expected["scores"])
        outputs, expected = outputs | further, expected | values

    model = builder.finish(outputs, expected)
    if model.ByteSize() > MAX_BYTES:
        raise UserError(f"the model is over the device's {MAX_BYTES >> 20} MB limit; use smaller members")
    run = _Runner(model)
    _check(run, inputs, expected, members)
    onnx.helper.set_model_props(model, metadata(card, make_probe(run, inputs)) | (properties or {}))
    return _save(model, Path(path))


class _Runner:
    """Runs a graph on any number of rows."""

    def __init__(self, model: onnx.ModelProto) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )
        self._model, self._names = model, [output.name for output in model.graph.output]

    def __reduce__(self) -> tuple[type[_Runner], tuple[onnx.ModelProto]]:
        """A session cannot be sent to another process, so that one opens its own."""
        return _Runner, (self._model,)

    def __call__(self, inputs: Arrays, batch: int = 256) -> Arrays:
        results = [
            self._session.run(None, {name: values[start : start + batch] for name, values in inputs.items()})
            for start in range(0, len(inputs["windows"]), batch)
        ]
        return dict(zip(self._names, map(np.concatenate, zip(*results, strict=True)), strict=True))


def _inputs(windows: Floats, state: Floats | None = None) -> Arrays:
    given = {"windows": windows} | ({} if state is None else {"state": state})
    return {name: np.asarray(values, np.float32) for name, values in given.items()}


def _add_member(builder: Builder, member: Member, source: str, examples: Floats) -> str:
    try:
        return add_member(builder, member.estimator, source, examples)
    except (RuntimeError, NotImplementedError, NameError, ValueError) as error:
        cause = str(error).strip().partition("\n")[0][:200]
        raise UserError(f"member {member.name!r} has no ONNX form ({cause}); use another member") from error


def _check(run: _Runner, inputs: Arrays, expected: Arrays, members: Sequence[Member]) -> None:
    def differs(found: Floats, wanted: Floats) -> bool:
        close = np.isclose(found, wanted, rtol=_TOLERANCE, atol=_TOLERANCE).reshape(len(found), -1)
        return bool((~close.all(axis=1)).mean() > _ON_AN_EDGE)

    outputs, alone = run(inputs), run(inputs, batch=1)
    for index, member in enumerate(members):
        if differs(outputs["probabilities"][:, index], expected["probabilities"][:, index]):
            raise UserError(
                f"member {member.name!r} gives other probabilities as a graph than as trained; "
                "scale its inputs, or use another member"
            )
    for name, values in outputs.items():
        if differs(values, expected[name]):
            raise UserError(f"the graph's {name} differ from the trained model's; check for NaN or overflow")
        if differs(values, alone[name]):
            raise UserError(f"a row's {name} depend on its batch; compute nothing across the first axis")


def _save(model: onnx.ModelProto, path: Path) -> Path:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder) / path.name
            draft.write_bytes(model.SerializeToString(deterministic=True))
            Model(draft)
            draft.replace(path)
    except OSError as error:
        raise UserError(f"cannot write {path} ({error.strerror}); choose another place") from None
    return path
