"""The part of `onnxruntime` that inference code uses: `import wgops.ort as ort`.

Every session runs on the GPU, whatever its providers. Options that mean nothing here are kept, and ignored.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from wgops import Model, Tensor, ValueInfo, __version__, asarray
from wgops._model import check_outputs
from wgops._onnx import OnnxSource
from wgops._tensor import copy_into

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "__version__",
    "disable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
]

# Programs check that the provider which they ask for is listed.
_PROVIDERS = ["WebGpuExecutionProvider", "CPUExecutionProvider"]


def get_available_providers() -> list[str]:
    return list(_PROVIDERS)


get_all_providers = get_available_providers


def get_device() -> str:
    return "GPU"


def set_default_logger_severity(severity: int) -> None:
    """wgops keeps no log."""


def disable_telemetry_events() -> None:
    """wgops sends nothing."""


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


class SessionOptions:
    graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode = ExecutionMode.ORT_SEQUENTIAL
    execution_order = ExecutionOrder.DEFAULT
    intra_op_num_threads = inter_op_num_threads = log_verbosity_level = 0
    log_severity_level = -1
    enable_cpu_mem_arena = enable_mem_pattern = enable_mem_reuse = True
    enable_profiling = use_deterministic_compute = False
    logid = optimized_model_filepath = profile_file_prefix = ""

    def __init__(self) -> None:
        self._entries: dict[str, str] = {}

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, extent: int) -> None:
        """Each run's shapes get a plan of their own anyway."""

    add_free_dimension_override_by_denotation = add_free_dimension_override_by_name


class RunOptions:
    log_severity_level = -1
    log_verbosity_level = 0
    logid = ""
    terminate = only_execute_path_to_fetches = False

    def __init__(self) -> None:
        self._entries: dict[str, str] = {}

    def add_run_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return self._entries[key]


@dataclass
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def _type_name(dtype: str | None) -> str:
    return "tensor({})".format({"float32": "float", "float64": "double", None: "undefined"}.get(dtype, dtype))


def _node_arg(value: ValueInfo) -> NodeArg:
    return NodeArg(value.name, _type_name(value.dtype), list(value.shape or ()))


class OrtValue:
    """On the device `cpu` it is the array that it was made of. On any other it lies on the GPU."""

    def __init__(self, data: Tensor | NDArray[Any]) -> None:
        self._data = data

    @staticmethod
    def ortvalue_from_numpy(array: NDArray[Any], device_type: str = "cpu", device_id: int = 0) -> OrtValue:
        return OrtValue(array if device_type == "cpu" else asarray(array))

    @staticmethod
    def ortvalue_from_shape_and_type(
        shape: Sequence[int], element_type: DTypeLike, device_type: str = "cpu", device_id: int = 0
    ) -> OrtValue:
        return OrtValue.ortvalue_from_numpy(np.zeros(shape, element_type), device_type)

    def numpy(self) -> NDArray[Any]:
        return np.asarray(self._data)

    def shape(self) -> list[int]:
        return list(self._data.shape)

    def data_type(self) -> str:
        return _type_name(self._data.dtype.name)

    def device_name(self) -> str:
        return "webgpu" if isinstance(self._data, Tensor) else "cpu"

    def is_tensor(self) -> bool:
        return True

    def has_value(self) -> bool:
        return True

    def update_inplace(self, array: NDArray[Any]) -> None:
        self._fill(array, "the OrtValue")

    def _fill(self, source: Tensor | NDArray[Any], name: str) -> None:
        if isinstance(self._data, Tensor):
            copy_into(self._data, source, name)
        elif (self._data.dtype, self._data.shape) != (source.dtype, source.shape):
            raise ValueError(
                f"{name} is {self._data.dtype}{self.shape()}, but gets {source.dtype}{list(source.shape)}"
            )
        else:
            self._data[...] = np.asarray(source)


class IOBinding:
    """Inputs and outputs that stay where they are from run to run."""

    def __init__(self, session: InferenceSession) -> None:
        self._inputs: dict[str, OrtValue] = {}
        self._outputs: dict[str, OrtValue | str] = {}  # a string is the device for a new one
        self._results: list[OrtValue] = []
        self._device = session._model._device

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        self._inputs[name] = OrtValue(arr_on_cpu)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue

    def bind_input(self, name: str, *_: Any, **__: Any) -> None:
        raise ValueError(
            f"input {name!r}: WebGPU has no addresses. Use bind_ortvalue_input or bind_cpu_input"
        )

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: object = None,
        shape: object = None,
        buffer_ptr: int | None = None,
    ) -> None:
        if buffer_ptr is not None:
            raise ValueError(f"output {name!r}: WebGPU has no addresses. Use bind_ortvalue_output")
        self._outputs[name] = device_type

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._outputs[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        return list(self._results)

    def copy_outputs_to_cpu(self) -> list[NDArray[Any]]:
        return [result.numpy().copy() for result in self._results]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._results = []

    def synchronize_outputs(self) -> None:
        self._device.wait()

    synchronize_inputs = synchronize_outputs


class InferenceSession:
    def __init__(
        self,
        path_or_bytes: OnnxSource,
        sess_options: SessionOptions | None = None,
        providers: object = None,
        provider_options: object = None,
        **_: Any,
    ) -> None:
        self._model = Model(path_or_bytes)
        self._options = sess_options or SessionOptions()

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(value) for value in self._model.info.inputs if not value.has_default]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [_node_arg(value) for value in self._model.info.inputs if value.has_default]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(value) for value in self._model.info.outputs]

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(**self._model._metadata)

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return _PROVIDERS[:1]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {_PROVIDERS[0]: {}}

    def set_providers(self, providers: object = None, provider_options: object = None) -> None:
        """There is only one."""

    def disable_fallback(self) -> None:
        """wgops never falls back."""

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike | OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[NDArray[Any]]:
        return [value.numpy() for value in self.run_with_ort_values(output_names, input_feed)]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, ArrayLike | OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        names = output_names or self._model.outputs
        check_outputs(self._model, names)
        results = self._model.run(_unwrapped(input_dict_ort_values))
        return [OrtValue(results[name]) for name in names]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        bound = iobinding._outputs
        check_outputs(self._model, bound)
        on_gpu = {
            name: out._data
            for name, out in bound.items()
            if isinstance(out, OrtValue) and isinstance(out._data, Tensor)
        }
        results = self._model.run_into(on_gpu, _unwrapped(iobinding._inputs))
        iobinding._results = []
        for name, output in bound.items():
            if isinstance(output, str):
                output = OrtValue(results[name].numpy() if output == "cpu" else results[name])
            elif name not in on_gpu:
                output._fill(results[name], f"output {name!r}")
            iobinding._results.append(output)


def _unwrapped(feed: Mapping[str, ArrayLike | OrtValue]) -> dict[str, Tensor | ArrayLike]:
    return {name: value._data if isinstance(value, OrtValue) else value for name, value in feed.items()}
