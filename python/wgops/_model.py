from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from wgops import _core
from wgops._arguments import attributes_of
from wgops._device import Device, default_device
from wgops._host import as_bytes, numpy_dtype, to_dense, to_numpy
from wgops._info import ModelInfo, parse_info
from wgops._onnx import OnnxSource, OnProgress, read_graph, read_info
from wgops._tensor import Tensor, TensorLike, asarray, operand


class Graph:
    """Operators joined by the names of their tensors, as in ONNX. A `Model` runs it."""

    def __init__(self) -> None:
        self._handle = _core.Graph()
        self._count = 0

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int | str | None] | None = None) -> str:
        """A word in `shape` stands for the same extent wherever it appears, and None for any."""
        extents = None if shape is None else ["" if extent is None else extent for extent in shape]
        self._handle.add_input(name, dtype if isinstance(dtype, str) else np.dtype(dtype).name, extents)
        return name

    def constant(self, value: TensorLike, name: str | None = None) -> str:
        name = name or self._new_name("constant")
        dense = to_dense(to_numpy(value, name))
        self._handle.add_constant(name, dense.dtype.name, dense.shape, as_bytes(dense))
        return name

    def node(self, op: str, /, *inputs: str | None, output: str | None = None, **attributes: Any) -> str:
        """Adds a node of one output, and returns that output's name. None leaves an optional input out."""
        output = output or self._new_name(op)
        self.node_with_outputs(op, [output], *inputs, **attributes)
        return output

    def node_with_outputs(
        self, op: str, outputs: Sequence[str], /, *inputs: str | None, **attributes: Any
    ) -> None:
        self._handle.add_node(op, [name or "" for name in inputs], outputs, attributes_of(op, attributes), "")

    def output(self, *names: str) -> None:
        for name in names:
            self._handle.add_output(name)

    def _new_name(self, stem: str) -> str:
        self._count += 1
        return f"{stem}#{self._count}"


class Model:
    """An `.onnx` file, its bytes or a `Graph`, on a device, which runs it fused.

    `outputs` names any tensors, inner ones too, and only those are computed. With `check_indices`, reading a
    result raises ValueError if its run met a Gather index out of range. `on_progress(step, done, total)`
    hears of reading, of loading weights, and of the shaders that a run compiles. A run whose Loops take
    more than `max_loop_trips` trips in all raises ValueError.
    """

    def __init__(
        self,
        source: OnnxSource | Graph,
        *,
        device: Device | None = None,
        outputs: str | Sequence[str] | None = None,
        check_indices: bool = False,
        on_progress: OnProgress | None = None,
        max_loop_trips: int = 100_000,
    ) -> None:
        wanted = [outputs] if isinstance(outputs, str) else list(outputs or ())
        # Loading takes the graph's contents, so that no weight stays in host memory.
        graph = (
            source._handle.copy() if isinstance(source, Graph) else read_graph(source, wanted, on_progress)
        )
        self._device = device or default_device()
        self._device._check_process()
        self._handle = _core.load_model(
            self._device._handle, graph, wanted, check_indices, on_progress, max_loop_trips
        )
        self._info = parse_info(self._handle.info)
        self._dtypes = {value.name: value.dtype for value in self._info.inputs if value.dtype}
        self._host_inputs = set(self._handle.host_inputs)
        for notice in self._info.notices:
            warnings.warn(notice, stacklevel=2)

    @staticmethod
    def describe(source: OnnxSource | Graph) -> ModelInfo:
        """Needs no GPU, and describes a model that wgops cannot run too."""
        return parse_info(source._handle.info if isinstance(source, Graph) else read_info(source))

    @property
    def info(self) -> ModelInfo:
        return self._info

    @property
    def inputs(self) -> list[str]:
        """Those that a run needs. It may also be given those of `info.inputs` that have a default."""
        return self._handle.inputs

    @property
    def outputs(self) -> list[str]:
        return self._handle.outputs

    def run(self, inputs: Mapping[str, TensorLike] | None = None, /, **more: TensorLike) -> dict[str, Tensor]:
        """The outputs by name. An array must have its input's dtype; numbers and lists are given it."""
        self._device._check_process()
        tensors: dict[str, Tensor] = {}
        host_values: dict[str, Any] = {}
        for name, value in {**(inputs or {}), **more}.items():
            plain = type(value) in (bool, int, float, list, tuple) and name in self._dtypes
            array = np.asarray(value, numpy_dtype(self._dtypes[name])) if plain else operand(value, name)
            if isinstance(array, Tensor):
                tensors[name] = array
            elif name in self._host_inputs and array.ndim <= 1:
                host_values[name] = array
            else:
                tensors[name] = asarray(array, device=self._device)
        handles = {name: tensor._handle for name, tensor in tensors.items()}
        results = self._handle.run(handles, attributes_of("Model", host_values))
        return {
            name: Tensor(result, self._device) for name, result in zip(self.outputs, results, strict=True)
        }
