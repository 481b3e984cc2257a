"""Runs ONNX's tests that use only our operators and dtypes. The argument is the wgops command."""

import subprocess
import sys
from pathlib import Path

import onnx
from onnx import TensorProto as Types

# docs/operators.md explains these.
KNOWN_DIFFERENCES = [
    "node/test_bernoulli_seed_expanded",
    "node/test_resize_downsample_scales_cubic_align_corners",
    "node/test_resize_downsample_scales_linear_align_corners",
]
# Where the exact result is 0 these expect rounding noise of 2e-7, and allow 1e-7.
NOISY = ["node/test_dft_inverse", "node/test_dft_inverse_opset19"]
INTEGERS = {getattr(Types, f"{kind}{bits}") for kind in ("INT", "UINT") for bits in (8, 16, 32, 64)}
DTYPES = {Types.FLOAT, Types.FLOAT16, Types.BFLOAT16, Types.BOOL, Types.INT4, Types.UINT4, *INTEGERS}
FOLDER = Path(onnx.__file__).parent / "backend/test/data"
SUITES = ["node", "pytorch-converted", "pytorch-operator", "simple"]


def wgops(*arguments):
    return subprocess.run([sys.argv[1], *arguments], cwd=FOLDER, capture_output=True, text=True, check=False)


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


def applies(folder, operators):
    graph = onnx.load(folder / "model.onnx").graph
    # float64 moves and casts, but has no arithmetic. Cast reads 4 bits, and only QuantizeLinear writes them.
    casts = folder.name.startswith(("test_cast", "test_bitcast"))
    dtypes = DTYPES | {Types.DOUBLE} if casts else DTYPES
    if casts and "INT4_to_" not in folder.name:
        dtypes -= {Types.INT4, Types.UINT4}
    return all(f"{node.domain or 'ai.onnx'}.{node.op_type}" in operators for node in nodes_of(graph)) and all(
        value.type.tensor_type.elem_type in dtypes for value in [*graph.input, *graph.output]
    )


def expect(status, summary, *arguments):
    result = wgops("test", *arguments)
    assert (result.returncode, result.stdout.splitlines()[-1]) == (status, summary), (
        result.stdout + result.stderr
    )


operators = {line.split()[0] for line in wgops("ops").stdout.splitlines()}
tests = {
    f"{suite}/{folder.name}"
    for suite in SUITES
    for folder in (FOLDER / suite).iterdir()
    if applies(folder, operators)
}
# wgops only infers.
refused = [name for name in tests if "training" in name]
passing = sorted(tests - {*KNOWN_DIFFERENCES, *NOISY, *refused})
manual = (Path(__file__).parents[1] / "docs/operators.md").read_text()
assert f"{len(passing):,} of" in manual, len(passing)
expect(0, f"{len(passing)} passed, 0 failed", *passing)
expect(0, "2 passed, 0 failed", *NOISY, "--max-error", "1e-7")
expect(1, "0 passed, 3 failed", *KNOWN_DIFFERENCES)
expect(2, "0 passed, 8 failed", *refused)
