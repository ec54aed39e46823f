"""What runs on a workstation: ensembles, export, training on recordings, and evaluation."""

import edge  # noqa: F401  turns onnxruntime's telemetry off before anything here imports it
