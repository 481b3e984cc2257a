#!/usr/bin/env python3
"""Times ONNX test folders on ONNX Runtime's WebGPU provider, as `wgops bench` gives `wall_us`.

pip install onnx onnxruntime onnxruntime-ep-webgpu
python tools/bench_ort.py FOLDER... --json ort.json
"""

import argparse
import json
import os
import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
import onnxruntime_ep_webgpu as webgpu

RUNS = 200
SECONDS = 0.7


def tensors(folder: Path, kind: str, declared: Any) -> dict[str, Any]:
    """A tensor with no name goes by its place."""
    count = len(list(folder.glob(f"test_data_set_0/{kind}_*.pb")))
    protos = [onnx.load_tensor(folder / f"test_data_set_0/{kind}_{i}.pb") for i in range(count)]
    return {
        proto.name or declared[i].name: onnx.numpy_helper.to_array(proto) for i, proto in enumerate(protos)
    }


def shared_caches(graph: Any) -> dict[str, str]:
    """The past of each present. A generator gives one tensor for both."""
    return {
        present: past
        for node in graph.node
        if node.op_type == "GroupQueryAttention"
        for present, past in zip(node.output[1:3], node.input[3:5], strict=True)
    }


def open_session(folder: Path, graph: Any, inputs: dict[str, Any], capture: bool) -> Any:
    options = ort.SessionOptions()
    options.log_severity_level = 3
    # Fixed shapes let it fold the arithmetic on them, which would run on the CPU.
    for declared in graph.input:
        shape = inputs[declared.name].shape if declared.name in inputs else ()
        for dimension, extent in zip(declared.type.tensor_type.shape.dim, shape, strict=False):
            if dimension.dim_param:
                options.add_free_dimension_override_by_name(dimension.dim_param, extent)
    devices = [device for device in ort.get_ep_devices() if device.ep_name == webgpu.get_ep_name()]
    settings = {
        "enableGraphCapture": "1" if capture else "0",
        "enableInt64": "1",
        "validationMode": "disabled",
    }
    options.add_provider_for_devices(devices[:1], settings)
    return ort.InferenceSession(folder / "model.onnx", options, enable_fallback=False)


def measure(folder: Path, capture: bool) -> dict[str, Any]:
    graph = onnx.load(folder / "model.onnx", load_external_data=False).graph
    inputs, expected = tensors(folder, "input", graph.input), tensors(folder, "output", graph.output)
    caches = shared_caches(graph)
    for present, past in caches.items():
        whole = np.zeros_like(expected[present])
        whole[:, :, : inputs[past].shape[2]] = inputs[past]
        inputs[past] = whole
    start = time.perf_counter()
    session = open_session(folder, graph, inputs, capture)
    operands = session.get_inputs() + session.get_outputs()
    memories = session.get_input_memory_infos() + session.get_output_memory_infos()
    # Where its CPU nodes want them, which spares it a copy.
    on_host = {o.name for o, memory in zip(operands, memories, strict=True) if memory.name == "Cpu"}

    def upload(array: Any, name: str = "") -> Any:
        if name in on_host and not capture:
            return ort.OrtValue.ortvalue_from_numpy(array.copy())
        value = session.create_ortvalue_from_shape_and_type(array.shape, array.dtype.type, "webgpu")
        ort.copy_tensors([ort.OrtValue.ortvalue_from_numpy(array.copy())], [value])
        return value

    def download(value: Any, like: Any) -> Any:
        array = np.empty_like(like)
        ort.copy_tensors([value], [ort.OrtValue.ortvalue_from_numpy(array)])
        return array

    binding = session.io_binding()
    given = {name: upload(array, name) for name, array in inputs.items()}
    results = {
        name: given[caches[name]] if name in caches else upload(np.zeros_like(array), name)
        for name, array in expected.items()
    }
    for name, value in given.items():
        binding.bind_ortvalue_input(name, value)
    for name, value in results.items():
        binding.bind_ortvalue_output(name, value)
    # A run returns before the GPU is done. A read of a few bytes waits for it.
    word = np.zeros(4, np.float32)
    marker = upload(word)
    ends = [start]
    while len(ends) < 6 or (len(ends) < RUNS and ends[-1] - ends[1] < SECONDS):
        session.run_with_iobinding(binding)
        download(marker, word)
        ends.append(time.perf_counter())
    errors = [
        np.abs(download(results[name], want).astype(float) - want).max() / np.abs(want).max()
        for name, want in expected.items()
    ]
    return {
        "case": folder.name,
        "capture": capture,
        "wall_us": 1e6 * statistics.median(np.diff(ends)[len(ends) // 3 :]),
        "first_s": ends[1] - start,
        "error": max(errors),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument("--json", type=Path, required=True, help="the file to write")
    arguments = parser.parse_args()
    # Otherwise the provider is not listed where ONNX Runtime finds no GPU by its own means.
    os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"
    ort.register_execution_provider_library("webgpu", webgpu.get_library_path())
    results = []
    for folder in arguments.folders:
        result = measure(folder, capture=False)
        try:
            captured = measure(folder, capture=True)
        except Exception as error:  # ONNX Runtime's errors share no base
            print(f"{folder}: no graph capture: {error}")
        else:
            if captured["wall_us"] < result["wall_us"] and captured["error"] <= 2 * result["error"]:
                result |= {"capture": True, "wall_us": captured["wall_us"]}
        print(f"{folder.name}: {result['wall_us'] / 1000:.2f} ms, error {result['error']:.0e}")
        results.append(result)
    report = {"format": "wgops-ort", "version": 1, "onnxruntime": ort.__version__, "results": results}
    arguments.json.write_text(json.dumps(report, indent=2) + "\n")


if __name__ == "__main__":
    main()
