"""Usage: compare.py WGOPS EMBED. Fails unless each interface is within 1e-4 of ONNX Runtime on the CPU."""

import subprocess
import sys

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from semantic_search import CORPUS, REPOSITORY, Embedder

command, program = sys.argv[1:]
path = hf_hub_download(REPOSITORY, "onnx/model.onnx")
embedder = Embedder()
inputs = embedder.tokenize([*CORPUS[:2], "Hi."])
assert not inputs["attention_mask"].all()
(want,) = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, inputs)

for name, values in inputs.items():
    np.save(f"{name}.npy", values)
    values.tofile(f"{name}.bin")
files = [f"{name}={name}.npy" for name in inputs]
subprocess.run([command, "run", path, "-i", *files, "-o", "last_hidden_state=y.npy"], check=True)
raw = subprocess.check_output([program, path, *map(str, want.shape[:2])])

for interface, got in {
    "Python": np.asarray(embedder.model.run(inputs)["last_hidden_state"]),
    "command line": np.load("y.npy"),
    "C++": np.frombuffer(raw, np.float32).reshape(want.shape),
}.items():
    np.testing.assert_allclose(got, want, rtol=0, atol=1e-4, strict=True, err_msg=interface)
    print(f"{interface}: the largest difference is {np.abs(got - want).max():.1e}")
