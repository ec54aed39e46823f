"""Small real ONNX models whose answers can be worked out by hand, and signals to feed them."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime

from edge.core.card import Card, Level, Policy, Probe, Tensor, metadata
from firmware_bridge.signals import WRIST

_GRAPH = """
<ir_version: 10, opset_import: ["" : 20]>
toy (float[N, {window}, {channels}] windows)
 => (float[N, 2] scores, float[N, 2, 2] probabilities, float[N, 2] weights)
<int64[1] start = {{0}}, int64[1] stop = {{1}}, int64[1] rows = {{1}}, int64[1] last = {{2}},
 float limit = {{{limit}}}, float[1, 2] slopes = {{2.0, 4.0}}, float one = {{1.0}}, float zero = {{0.0}},
 float half = {{0.5}}>
{{
    first = Slice(windows, start, stop, last)
    peak = ReduceMax <keepdims = 0> (first, rows)
    excess = Sub(peak, limit)
    logits = Mul(excess, slopes)
    flat = Sigmoid(logits)
    event = Unsqueeze(flat, last)
    normal = Sub(one, event)
    probabilities = Concat <axis = 2> (normal, event)
    scores = ReduceMean <keepdims = 0> (probabilities, rows)
    nothing = Mul(flat, zero)
    weights = Add(nothing, half)
}}
"""


def spike_model(path, limit=2.0, signal=WRIST, **changes):
    """Scores over 0.5 while the first channel is over `limit` anywhere in the window."""
    policy = Policy(kind="fall", levels={"normal": Level(0.5), "strict": Level(0.99)}, holdoff=2.0)
    fields = {"name": "spike", "rate": 25.0, "window": 50, "hop": 10, "policy": policy} | changes
    card = Card(
        signal=signal.name,
        channels=signal.channels,
        units=signal.units,
        classes=("normal", "fall"),
        members=("a", "b"),
        fusion="mean",
        **fields,
    )
    model = onnx.parser.parse_model(
        _GRAPH.format(window=card.window, channels=len(card.channels), limit=limit)
    )
    windows = np.random.default_rng(0).normal(size=(2, card.window, len(card.channels))).astype(np.float32)
    (scores,) = onnxruntime.InferenceSession(model.SerializeToString()).run(["scores"], {"windows": windows})
    probe = Probe({"windows": Tensor.of(windows)}, {"scores": Tensor.of(scores)})
    onnx.helper.set_model_props(model, metadata(card, probe))
    onnx.save(model, path)
    return path


def worn(seconds, spikes=(), rate=25, size=2.5, seed=0):
    """A band on a calm wrist, with a jolt on the first axis at each time in `spikes`."""
    noise = np.random.default_rng(seed).normal(size=(round(seconds * rate), 6))
    samples = noise * [0.03, 0.03, 0.03, 10, 10, 10] + [0, 0, 1, 0, 0, 0]
    for t in spikes:
        samples[round(t * rate) : round((t + 0.08) * rate), 0] = size
    return samples.round(4)


def lines(samples):
    return "".join(",".join(map(str, row)) + "\n" for row in samples.tolist()).encode()
