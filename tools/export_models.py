"""Writes small models as PyTorch exports them, in ONNX's test layout, with ONNX Runtime's results on the CPU.

Usage: python tools/export_models.py cases/models [NAME...]. It needs torch, onnxscript and onnxruntime.
A folder whose name ends in _traced is from the older exporter.
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from chains import chains
from tiny_networks import Network, networks

CHAIN_INPUTS: dict[str, dict[str, tuple[int, ...]]] = {
    "frames_resized_to_planar_f16": {"x": (2, 27, 48, 3)},
    "frames_to_planar_f16": {"x": (2, 9, 16, 3)},
    "bias_gelu_residual_f16": {"bias": (37,), "skip": (2, 5, 37), "x": (2, 5, 37)},
    "scale_mask_bias_f16": {"bias": (3, 1, 11), "scores": (3, 11, 11)},
}


def chain(name: str) -> Network:
    random = np.random.default_rng(1)
    frames = "frames" in name
    inputs = {
        operand: torch.from_numpy(
            random.integers(0, 256, shape, np.uint8) if frames else random.random(shape).astype(np.float16)
        )
        for operand, shape in CHAIN_INPUTS[name].items()
    }
    return Network(chains(side=7)[name], [inputs], {0: "N"} if frames else {}, traced_opset=20)


def export(path: Path, network: Network, *, dynamo: bool) -> None:
    example = network.data_sets[0]
    results = network.module(*example.values())
    torch.onnx.export(
        network.module.eval(),
        tuple(example.values()),
        path,
        input_names=list(example),
        output_names=[f"y{i}" for i in range(len(results))] if isinstance(results, tuple) else ["y"],
        dynamic_axes=dict.fromkeys(example, network.open_axes) if network.open_axes else None,
        opset_version=network.dynamo_opset if dynamo else network.traced_opset,
        dynamo=dynamo,
        external_data=False,
    )

    # The exporter notes where on this machine each node came from.
    model = onnx.load(path)
    graph = model.graph
    graph.ClearField("value_info")
    for item in [graph, *graph.node, *graph.input, *graph.output, *graph.initializer]:
        item.ClearField("metadata_props")
        item.ClearField("doc_string")
    onnx.save(model, path)


def write_folder(folder: Path, network: Network, *, dynamo: bool) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    export(folder / "model.onnx", network, dynamo=dynamo)
    session = onnxruntime.InferenceSession(folder / "model.onnx", providers=["CPUExecutionProvider"])
    for number, tensors in enumerate(network.data_sets):
        data_set = folder / f"test_data_set_{number}"
        data_set.mkdir(exist_ok=True)
        inputs = {name: tensor.numpy() for name, tensor in tensors.items()}
        for side, values in (("input", inputs.values()), ("output", session.run(None, inputs))):
            for position, value in enumerate(values):
                onnx.save_tensor(onnx.numpy_helper.from_array(value), data_set / f"{side}_{position}.pb")


def main() -> None:
    everything = {name: chain(name) for name in CHAIN_INPUTS} | networks()
    for name in sys.argv[2:] or everything:
        write_folder(Path(sys.argv[1]) / name, everything[name], dynamo=True)
        # The older exporter has no antialiasing.
        if "resized" not in name:
            write_folder(Path(sys.argv[1]) / f"{name}_traced", everything[name], dynamo=False)


if __name__ == "__main__":
    main()
