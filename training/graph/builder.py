"""Joins parts from torch, skl2onnx and single operators into one graph."""

import io
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
import onnx_ir
import torch
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnx_ir.passes import common

from firmware_bridge.signals import Floats
from training.ensemble.member import for_inference

IR_VERSION = 10  # pinned, so that a newer workstation cannot outrun the device's runtime
OPSETS = {"": 20, "ai.onnx.ml": 5, "com.microsoft": 1}
_TRACED_ROWS = 2
type Arrays = dict[str, Floats]
type Rewrite = Callable[[Builder, onnx.NodeProto], list[str] | None]  # may add something in a node's place


class Builder:
    """A graph under construction. Tensors are known by their names."""

    def __init__(self, inputs: Arrays) -> None:
        """`inputs` are examples, which give the graph's inputs their names and shapes."""
        self._graph = helper.make_graph([], "edgefuse", _described(inputs), [])

    def op(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"node{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def part(
        self, model: onnx.ModelProto, inputs: dict[str, str], rewrite: Rewrite | None = None
    ) -> list[str]:
        """Add another model's graph, with its inputs fed from these tensors. Returns its outputs."""
        prefix = f"part{len(self._graph.node)}/"
        graph = onnx.compose.add_prefix_graph(model.graph, prefix)
        for port in graph.input:
            self._rename(inputs[port.name.removeprefix(prefix)], port.name)
        for node in graph.node:
            if rewrite and (stand_ins := rewrite(self, node)):
                for stand_in, output in zip(stand_ins, node.output, strict=True):
                    self._rename(stand_in, output)
            else:
                self._graph.node.append(node)
        self._graph.initializer.extend(graph.initializer)
        return [port.name for port in graph.output]

    def module(self, module: torch.nn.Module, inputs: Sequence[str], *examples: Floats | Arrays) -> list[str]:
        """Add a torch module, traced on the `examples` of its arguments. Returns its outputs.

        Its arguments and its result may be tensors or dicts of them, which count as their values in order.
        """
        ports = {f"input{index}": name for index, name in enumerate(inputs)}
        file: Any = io.BytesIO()
        with warnings.catch_warnings(action="ignore"):  # what tracing warns of, the parity check tests
            torch.onnx.export(
                for_inference(module),
                tuple(_tensors(example, _TRACED_ROWS) for example in examples),
                file,
                input_names=list(ports),
                dynamic_axes={port: {0: "batch"} for port in ports},
                opset_version=OPSETS[""],
                dynamo=False,  # tracing is far quicker, and records no source paths
            )
        return self.part(onnx.load_from_string(file.getvalue()), ports)

    def named_module(
        self, module: torch.nn.Module, inputs: Sequence[str], *examples: Floats | Arrays
    ) -> tuple[dict[str, str], Arrays]:
        """Add a module that returns a dict. Returns its outputs by name, and their values in torch."""
        values = for_inference(module)(*map(_tensors, examples))
        outputs = dict(zip(values, self.module(module, inputs, *examples), strict=True))
        return outputs, {name: each.numpy() for name, each in values.items()}

    def finish(self, outputs: dict[str, str], examples: Arrays) -> onnx.ModelProto:
        """The model, tidied, with each output (public name: tensor) under its public name."""
        for public, name in outputs.items():
            self._rename(name, public)
        self._graph.output.extend(_described({name: examples[name] for name in outputs}))
        opsets = [helper.make_opsetid(*entry) for entry in OPSETS.items()]
        proto = helper.make_model(self._graph, ir_version=IR_VERSION, opset_imports=opsets)
        model = onnx_ir.serde.deserialize_model(proto)
        model.producer_name = "edgefuse"
        onnx_ir.passes.Sequential(
            common.IdentityEliminationPass(),
            common.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0),
            common.DeduplicateInitializersPass(size_limit=2**20),  # so that members share their features
            common.CommonSubexpressionEliminationPass(),
            common.RemoveUnusedNodesPass(),
            common.RemoveUnusedOpsetsPass(),
            common.ClearMetadataAndDocStringPass(),
        )(model)
        _number(model.graph)
        return onnx_ir.serde.serialize_model(model)

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"constant{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def _rename(self, name: str, new_name: str) -> None:
        self._graph.node.append(helper.make_node("Identity", [name], [new_name]))


def _tensors(example: Floats | Arrays, rows: int | None = None) -> Any:
    if isinstance(example, dict):
        return {name: _tensors(values, rows) for name, values in example.items()}
    return torch.tensor(np.array(example[:rows], np.float32))


def _described(examples: Arrays) -> list[onnx.ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", *values.shape[1:]])
        for name, values in examples.items()
    ]


def _number(graph: onnx_ir.Graph) -> None:
    """Give inner tensors short names, in order of use: the exporters' own are long, and differ run to run."""
    numbers: dict[onnx_ir.Value, int] = {}
    for node in graph.all_nodes():
        node.name = None
        for value in (*node.inputs, *node.outputs):
            if value is not None and value.name and value not in (*graph.inputs, *graph.outputs):
                numbers.setdefault(value, len(numbers))
    for value, number in numbers.items():
        value.name = f"_{number}"
    ordered = sorted(graph.initializers.values(), key=numbers.__getitem__)
    graph.initializers.clear()
    for value in ordered:
        graph.register_initializer(value)
