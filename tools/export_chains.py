"""Writes the chains as PyTorch exports them, in ONNX's test layout, with ONNX Runtime's results on the CPU.

Usage: python tools/export_chains.py cases/models. It needs torch, onnxscript and onnxruntime.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from chains import chains

INPUTS: dict[str, dict[str, tuple[int, ...]]] = {
    "frames_resized_to_planar_f16": {"x": (2, 27, 48, 3)},
    "frames_to_planar_f16": {"x": (2, 9, 16, 3)},
    "bias_gelu_residual_f16": {"bias": (37,), "skip": (2, 5, 37), "x": (2, 5, 37)},
    "scale_mask_bias_f16": {"bias": (3, 1, 11), "scores": (3, 11, 11)},
}


def export(
    folder: Path, module: torch.nn.Module, shapes: dict[str, tuple[int, ...]], *, dynamo: bool
) -> None:
    random = np.random.default_rng(1)
    inputs = {
        name: random.integers(0, 256, shape, np.uint8)
        if "frames" in folder.name
        else random.random(shape).astype(np.float16)
        for name, shape in shapes.items()
    }
    data_set = folder / "test_data_set_0"
    data_set.mkdir(parents=True, exist_ok=True)
    path = folder / "model.onnx"
    batches = {"x": {0: "N"}} if "frames" in folder.name else None
    arguments = tuple(map(torch.from_numpy, inputs.values()))
    torch.onnx.export(
        module.eval(),
        arguments,
        path,
        input_names=list(inputs),
        output_names=["y"],
        dynamic_axes=batches,
        dynamo=dynamo,
        external_data=False,
    )

    # The exporter notes where on this machine each node came from.
    model = onnx.load(path)
    graph = model.graph
    for item in [graph, *graph.node, *graph.input, *graph.output, *graph.value_info]:
        item.ClearField("metadata_props")
        item.ClearField("doc_string")
    onnx.save(model, path)

    for position, value in enumerate(inputs.values()):
        onnx.save_tensor(onnx.numpy_helper.from_array(value), data_set / f"input_{position}.pb")
    (result,) = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, inputs)
    onnx.save_tensor(onnx.numpy_helper.from_array(result), data_set / "output_0.pb")


def main() -> None:
    for name in INPUTS:
        module = chains(side=7)[name]
        export(Path(sys.argv[1]) / name, module, INPUTS[name], dynamo=True)
        # The older exporter has no antialiasing.
        if "resized" not in name:
            export(Path(sys.argv[1]) / f"{name}_traced", module, INPUTS[name], dynamo=False)


if __name__ == "__main__":
    main()
