"""The same with one onnxruntime call for each member: `with_onnxruntime.py MODEL_FOLDER PORT_OR_FILE`."""

import os
import sys

from usual import watch

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

options = onnxruntime.SessionOptions()
options.intra_op_num_threads = options.inter_op_num_threads = 1
members = [onnxruntime.InferenceSession(f"{sys.argv[1]}/{name}.onnx", options) for name in ("forest", "mlp")]
watch(lambda features: sum(member.run(None, {"X": features})[1][0, 1] for member in members) / 2)
