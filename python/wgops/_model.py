from __future__ import annotations

import json
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from wgops import _core
from wgops._arguments import attributes_of, integers
from wgops._device import Device, default_device
from wgops._host import as_bytes, numpy_dtype, to_dense, to_numpy
from wgops._info import ModelInfo, parse_info
from wgops._onnx import OnnxSource, OnProgress, open_onnx
from wgops._tensor import Tensor, TensorLike, asarray, copy_into, operand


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
    """An `.onnx` file, its bytes, `hf://OWNER/NAME/FILE` or a `Graph`, on a device, which runs it fused.

    `outputs` names any tensors, inner ones too, and only those are computed. With `check_indices`, reading a
    result raises ValueError if its run met a Gather index out of range. `on_progress(step, done, total)`
    hears of reading, of loading weights, and of the shaders that a run compiles. A run whose Loops take
    more than `max_loop_trips` trips in all raises ValueError. `reduced_precision=False` keeps the sums of a
    4-bit product in float32.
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
        reduced_precision: bool = True,
    ) -> None:
        wanted = [outputs] if isinstance(outputs, str) else list(outputs or ())
        # Loading takes the graph's contents, so that no weight stays in host memory.
        if isinstance(source, Graph):
            graph, self._metadata = source._handle.copy(), {}
        else:
            file = open_onnx(source)
            self._metadata = json.loads(file.metadata)
            graph = file.read(wanted, on_progress)
        self._device = device or default_device()
        self._device._check_process()
        self._handle = _core.load_model(
            self._device._handle, graph, wanted, check_indices, on_progress, max_loop_trips, reduced_precision
        )
        self._info = parse_info(self._handle.info)
        self._dtypes = {value.name: value.dtype for value in self._info.inputs if value.dtype}
        self._host_inputs = set(self._handle.host_inputs)
        self._prepared: set[object] = set()
        for notice in self._info.notices:
            warnings.warn(notice, stacklevel=2)

    @staticmethod
    def describe(source: OnnxSource | Graph) -> ModelInfo:
        """Needs no GPU, and describes a model that wgops cannot run too."""
        described = source._handle if isinstance(source, Graph) else open_onnx(source, with_data=False)
        return parse_info(described.info)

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
        return self._run({**(inputs or {}), **more}, [])

    def run_into(
        self,
        outputs: Mapping[str, Tensor],
        inputs: Mapping[str, TensorLike] | None = None,
        /,
        **more: TensorLike,
    ) -> dict[str, Tensor]:
        """As `run`, but writes those outputs into your Tensors. Give them all, and nothing is copied."""
        check_outputs(self, outputs)
        for name, tensor in outputs.items():
            if not isinstance(tensor, Tensor):
                raise TypeError(f"output {name!r} is no Tensor: make one with wgops.asarray")
        whole = [outputs[name] for name in self.outputs] if len(outputs) == len(set(self.outputs)) else []
        results = self._run({**(inputs or {}), **more}, whole)
        for name, tensor in () if whole else outputs.items():
            copy_into(tensor, results[name], f"output {name!r}")
        return {**results, **outputs}

    def prepare(self, inputs: Mapping[str, TensorLike] | None = None, /, **more: TensorLike) -> None:
        """Plans and compiles for these inputs' shapes, so that later runs at them start at once.

        A tuple stands for an input of that shape. Anything else is an example, as `run` takes it.
        """
        examples = {**(inputs or {}), **more}
        for name, value in examples.items():
            if isinstance(value, tuple) and name in self._dtypes and name not in self._host_inputs:
                examples[name] = np.zeros(integers(value, name), numpy_dtype(self._dtypes[name]))
        tensors, host_values = self._sort(examples)
        if self._handle.prepare(tensors, host_values):
            self._prepared.add(_key(tensors, host_values))

    def _run(self, inputs: Mapping[str, TensorLike], outputs: list[Tensor]) -> dict[str, Tensor]:
        tensors, host_values = self._sort(inputs)
        prepared = bool(self._prepared) and _key(tensors, host_values) in self._prepared
        results = self._handle.run(tensors, host_values, [output._handle for output in outputs], prepared)
        return {
            name: Tensor(result, self._device) for name, result in zip(self.outputs, results, strict=True)
        }

    def _sort(self, inputs: Mapping[str, TensorLike]) -> tuple[dict[str, _core.Tensor], dict[str, Any]]:
        """The inputs that go to the GPU, and the values that the host reads."""
        self._device._check_process()
        tensors: dict[str, _core.Tensor] = {}
        host_values: dict[str, Any] = {}
        for name, value in inputs.items():
            plain = type(value) in (bool, int, float, list, tuple) and name in self._dtypes
            array = np.asarray(value, numpy_dtype(self._dtypes[name])) if plain else operand(value, name)
            if isinstance(array, Tensor):
                tensors[name] = array._handle
            elif name in self._host_inputs and array.ndim <= 1:
                host_values[name] = array
            else:
                tensors[name] = asarray(array, device=self._device)._handle
        return tensors, attributes_of("Model", host_values)


def _key(tensors: Mapping[str, _core.Tensor], host_values: Mapping[str, Any]) -> object:
    shapes = frozenset((name, *tensor.shape) for name, tensor in tensors.items())
    return shapes, repr(sorted(host_values.items()))


def check_outputs(model: Model, names: Iterable[str]) -> None:
    known = model.outputs
    for name in set(names).difference(known):
        raise ValueError(f"the model has no output {name!r}; it has {', '.join(known)}")
