#!/usr/bin/env python3
"""Times PyTorch and torch.compile on wgops case files, by the method of `wgops bench`.

Calls are replayed as a CUDA graph over rotating tensors that exceed the L2 cache, and the time is
the median of several replays. The limit is the best plain copy of as many bytes, timed likewise.

    ./run bench cases/bench --json wgops.json
    python tools/bench_torch.py cases/bench --wgops wgops.json --json peers.json
"""

import argparse
import json
import math
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch
from chains import chains
from torch import Tensor

ROTATION_BYTES = 400_000_000
CALLS = 64
REPLAYS = 9
LARGE_BYTES = 15_000_000
COLUMNS = {"torch_us": "PyTorch", "compiled_us": "compiled", "wgops_us": "wgops"}

# For each operator, its inputs on the GPU in order, each under the names that it may go by.
INPUTS: dict[str, list[tuple[str, ...]]] = {
    "Transpose": [("x", "data")],
    "Tile": [("input",)],
    "Where": [("condition",), ("x", "X"), ("y", "Y")],
    "BiasAdd": [("X",), ("bias",), ("skip",)],
    "Resize": [("x", "X")],
    "Graph": [],  # the chains of chains.py, which take theirs in order of name
}

Json = dict[str, Any]
Kernel = Callable[..., Tensor]


@dataclass(frozen=True)
class Spec:
    dtype: torch.dtype
    shape: tuple[int, ...]

    @staticmethod
    def parse(tensor: Json) -> "Spec":
        return Spec(getattr(torch, tensor["dtype"]), tuple(tensor["shape"]))

    @property
    def size(self) -> int:
        return int(math.prod(self.shape) * self.dtype.itemsize)

    def random(self, device: str) -> Tensor:
        if self.dtype.is_floating_point:
            return torch.randn(self.shape, device=device).to(self.dtype)
        high = 2 if self.dtype == torch.bool else 128
        return torch.randint(high, self.shape, device=device, dtype=torch.uint8).to(self.dtype)


@dataclass(frozen=True)
class Case:
    op: str
    name: str
    attributes: Json
    inputs: list[Spec]
    output: Spec

    @property
    def size(self) -> int:
        return sum(spec.size for spec in self.inputs) + self.output.size


def parse_case(op: str, case: Json) -> Case:
    given = case["inputs"]
    names = [next((name for name in names if name in given), names[0]) for names in INPUTS[op]] or sorted(
        given
    )
    (output,) = case["outputs"].values()
    inputs = [Spec.parse(given[name]) for name in names]
    return Case(op, case["name"], case.get("attrs", {}), inputs, Spec.parse(output))


def read_cases(paths: Sequence[Path]) -> Iterator[Case]:
    """A file's operator is its `op`, or else its name."""
    by_letters = {op.lower(): op for op in INPUTS}
    for path in paths:
        for file in sorted(path.rglob("*.json")) if path.is_dir() else [path]:
            if file.name in ("manifest.json", "metadata.json"):
                continue
            try:
                contents = json.loads(file.read_text(encoding="utf-8-sig"))
                op = contents.get("op", file.stem).split(".")[-1].replace("_", "").lower()
                yield from [parse_case(by_letters[op], case) for case in contents["cases"]]
            except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
                raise ValueError(f"{file}: cannot read its cases: {error!r}") from error


def make_resize(case: Case) -> Kernel:
    """The nearest thing that `interpolate` offers: the same taps, though not always ONNX's weights."""
    before, after = case.inputs[0].shape, case.output.shape
    rank = len(before)
    channels_last = before[1] != after[1]
    if before[0] != after[0] or (channels_last and before[-1] != after[-1]):
        raise NotImplementedError("interpolate needs a batch axis and a channel axis")
    sizes = after[1:-1] if channels_last else after[2:]
    coordinates = case.attributes.get("coordinate_transformation_mode", "half_pixel")
    mode = {
        "nearest": "nearest" if coordinates == "asymmetric" else "nearest-exact",
        "linear": {3: "linear", 4: "bilinear"}.get(rank, "trilinear"),
        "cubic": "bicubic",
    }[case.attributes.get("mode", "nearest")]
    filtered = not mode.startswith("nearest")
    corners = coordinates == "align_corners" if filtered else None
    antialias = bool(case.attributes.get("antialias", 0))
    dtype = case.output.dtype
    levels = torch.iinfo(dtype) if filtered and not dtype.is_floating_point else None

    def resize(x: Tensor) -> Tensor:
        x = x.movedim(-1, 1) if channels_last else x
        y: Tensor = torch.nn.functional.interpolate(
            x.float() if levels else x, sizes, mode=mode, align_corners=corners, antialias=antialias
        )
        y = y.round().clamp(levels.min, levels.max).to(dtype) if levels else y
        return (y.movedim(1, -1) if channels_last else y).contiguous()

    return resize


def make_kernel(case: Case, device: str) -> Kernel:
    before, after = case.inputs[0].shape, case.output.shape
    if case.op == "Graph":
        if case.name not in chains(side=1):
            raise NotImplementedError("chains.py has no module for this graph")
        chain: Kernel = chains(side=after[-1])[case.name].to(device)
        return chain
    if case.op == "Transpose":
        perm = case.attributes.get("perm", list(reversed(range(len(before)))))
        return lambda x: x.permute(perm).clone(memory_format=torch.contiguous_format)
    if case.op == "Tile":
        repeats = [tiled // max(extent, 1) for extent, tiled in zip(before, after, strict=True)]
        return lambda x: x.repeat(repeats)
    if case.op == "Where":
        return lambda condition, x, y: torch.where(condition, x, y)
    if case.op == "BiasAdd":
        return lambda x, bias, skip: x + bias + skip
    return make_resize(case)


def make_rotation(inputs: Sequence[Spec], size: int, device: str) -> list[list[Tensor]]:
    count = min(max(math.ceil(ROTATION_BYTES / max(size, 1)), 2), CALLS)
    return [[spec.random(device) for spec in inputs] for _ in range(count)]


def time_on_cuda(run: Callable[[], None]) -> list[float]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        run()
    # Everything is queued before anything is awaited, so the GPU never waits for the host.
    make_event: Any = torch.cuda.Event  # which has no annotations
    events = [make_event(enable_timing=True) for _ in range(REPLAYS + 1)]
    graph.replay()
    for event in events:
        graph.replay()
        event.record()
    torch.cuda.synchronize()
    return [1000 * events[i].elapsed_time(events[i + 1]) for i in range(REPLAYS)]


def time_on_cpu(run: Callable[[], None]) -> list[float]:
    start = time.perf_counter()
    run()
    return [1e6 * (time.perf_counter() - start)]


def time_kernel(kernel: Kernel, rotation: list[list[Tensor]], device: str) -> float:
    """Microseconds a call."""
    # Each result is held until its next turn, or the allocator would hand out one cached block again.
    results: list[Tensor | None] = [None] * len(rotation)

    def run() -> None:
        for call in range(CALLS):
            results[call % len(rotation)] = kernel(*rotation[call % len(rotation)])

    for _ in range(2):  # compiles and autotunes, which a capture cannot
        kernel(*rotation[0])
    return statistics.median(time_on_cuda(run) if device == "cuda" else time_on_cpu(run)) / CALLS


@cache
def time_copy(size: int, device: str) -> float:
    """The faster of the driver's copy and a streaming kernel; half is read and half is written."""
    rotation = make_rotation([Spec(torch.float32, (max(size // 8, 1),))], size, device)
    return min(time_kernel(kernel, rotation, device) for kernel in (torch.clone, torch.neg))


def measure(case: Case, device: str, compiled: bool) -> Json:
    result: Json = {"op": case.op, "case": case.name, "bytes": case.size}
    result["copy_us"] = time_copy(case.size, device)
    rotation = make_rotation(case.inputs, case.size, device)
    try:
        kernel = make_kernel(case, device)
        output = kernel(*rotation[0])
        if Spec(output.dtype, tuple(output.shape)) != case.output:
            raise ValueError(f"the result is {output.dtype} {list(output.shape)}")
        result["torch_us"] = time_kernel(kernel, rotation, device)
        if compiled:
            torch.compiler.reset()  # or it would stop compiling after a few shapes
            result["compiled_us"] = time_kernel(torch.compile(kernel, dynamic=False), rotation, device)
    except (RuntimeError, ValueError, IndexError) as error:
        result["refused"] = str(error).partition("\n")[0]
    return result


def read_wgops(file: Path) -> dict[tuple[str, str], Json]:
    try:
        return {
            (entry["op"].split(".")[-1], entry["case"]): {
                "wgops_us": float(entry["time_us"]),
                "wgops_copy_us": float(entry["copy_us"]),
            }
            for entry in json.loads(file.read_text(encoding="utf-8"))["results"]
        }
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{file}: is no file of `wgops bench --json`: {error!r}") from error


def format_row(result: Json, width: int) -> str:
    times = [f"{result[key]:9.1f}" if key in result else f"{'-':>9}" for key in ("copy_us", *COLUMNS)]
    row = f"{result['op']:<9} {result['case']:<{width}} {result['bytes'] / 1e6:6.1f} {' '.join(times)}"
    return f"{row}  {result.get('refused', '')}".rstrip()


def print_summary(results: Sequence[Json]) -> None:
    print("\nshare of this run's limit, over the cases of 15 MB or more:")
    for key, title in COLUMNS.items():
        shares = [r["copy_us"] / r[key] for r in results if r.get(key) and r["bytes"] >= LARGE_BYTES]
        if shares:
            mean = statistics.geometric_mean(shares)
            print(f"  {title:<9} geometric mean {mean:.3f}, least {min(shares):.3f}, {len(shares)} cases")


def write_json(file: Path, report: Json) -> None:
    """The file is whole at every moment, so an interrupted run keeps what it has measured."""
    partial = file.with_name(file.name + ".partial")
    partial.write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8")
    partial.replace(file)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="case files or folders")
    parser.add_argument("--filter", default="", metavar="TEXT", help="only cases with this in their name")
    parser.add_argument("--wgops", type=Path, metavar="FILE", help="add a file of `wgops bench --json`")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the results after each case")
    parser.add_argument("--no-compile", action="store_true", help="leave torch.compile out")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda", help="cpu only tries the script")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    on_gpu = arguments.device == "cuda"
    if on_gpu and not torch.cuda.is_available():
        print("bench_torch: PyTorch finds no CUDA device", file=sys.stderr)
        return 3
    results: list[Json] = []
    name = torch.cuda.get_device_name() if on_gpu else "the CPU: these are no GPU figures"
    report = {"device": name, "torch": str(torch.__version__), "results": results}
    try:
        cases = [case for case in read_cases(arguments.paths) if arguments.filter in case.name]
        if not cases:
            raise ValueError("no case found")
        wgops = read_wgops(arguments.wgops) if arguments.wgops else {}
        if arguments.json:
            write_json(arguments.json, report)
    except (OSError, ValueError) as error:
        print(f"bench_torch: {error}", file=sys.stderr)
        return 2

    width = max(len(case.name) for case in cases)
    titles = " ".join(f"{title:>9}" for title in ("limit", *COLUMNS.values()))
    print(f"PyTorch {torch.__version__} on {name}; microseconds a call")
    print(f"{'op':<9} {'case':<{width}} {'MB':>6} {titles}")
    for case in cases:
        result = measure(case, arguments.device, not arguments.no_compile)
        results.append(result | wgops.get((case.op, case.name), {}))
        print(format_row(results[-1], width), flush=True)
        if arguments.json:
            write_json(arguments.json, report)
    print_summary(results)
    return 0


if __name__ == "__main__":
    sys.exit(main())
