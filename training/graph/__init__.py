"""A whole pipeline as one ONNX file: features, every member, calibration and fusion."""

from training.graph.model import Front, run_front, write_model

__all__ = ["Front", "run_front", "write_model"]
