import os
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

version: str

class DeviceError(RuntimeError): ...

class Adapter:
    name: str
    backend: str
    driver: str
    software: bool
    features: list[str]

class OnnxFile:
    @staticmethod
    def open(path: str | os.PathLike[str], /) -> OnnxFile: ...
    @staticmethod
    def from_bytes(contents: NDArray[np.uint8], /) -> OnnxFile: ...
    @property
    def info(self) -> str: ...
    @property
    def metadata(self) -> str: ...
    @property
    def external_files(self) -> set[str]: ...
    def read(self, outputs: Sequence[str], on_progress: Callable[[str, int, int], object] | None, /) -> Graph:
        """The last use of the file."""

class Tensor:
    @property
    def shape(self) -> list[int]: ...
    @property
    def dtype(self) -> str: ...
    def read_into(self, contents: NDArray[np.uint8], /) -> None: ...

class Device:
    @property
    def name(self) -> str: ...
    def upload(self, contents: NDArray[np.uint8], dtype: str, shape: Sequence[int], /) -> Tensor: ...
    def call(
        self,
        op: str,
        inputs: Sequence[Tensor],
        attributes: Mapping[str, float | str | Sequence[float]],
        outputs: Sequence[Tensor],
        /,
    ) -> list[Tensor]: ...
    def wait(self) -> None: ...

class Graph:
    @property
    def info(self) -> str: ...
    def copy(self) -> Graph: ...
    def add_input(self, name: str, dtype: str, shape: Sequence[int | str] | None, /) -> None: ...
    def add_constant(
        self, name: str, dtype: str, shape: Sequence[int], contents: NDArray[np.uint8], /
    ) -> None: ...
    def add_node(
        self,
        op: str,
        inputs: Sequence[str],
        outputs: Sequence[str],
        attributes: Mapping[str, float | str | Sequence[float]],
        name: str,
        /,
    ) -> None: ...
    def add_output(self, name: str, /) -> None: ...

class Model:
    @property
    def info(self) -> str: ...
    @property
    def inputs(self) -> list[str]: ...
    @property
    def host_inputs(self) -> list[str]: ...
    @property
    def outputs(self) -> list[str]: ...
    def run(
        self,
        inputs: Mapping[str, Tensor],
        host_values: Mapping[str, float | str | Sequence[float]],
        outputs: Sequence[Tensor],
        prepared: bool,
        /,
    ) -> list[Tensor]: ...
    def prepare(
        self, inputs: Mapping[str, Tensor], host_values: Mapping[str, float | str | Sequence[float]], /
    ) -> bool: ...

class Generator:
    @property
    def tokens(self) -> list[int]: ...
    @property
    def capacity(self) -> int: ...
    def append(self, tokens: Sequence[int], /) -> None: ...
    def next(self, temperature: float, top_k: int, top_p: float, seed: int | None, /) -> int: ...
    def logits(self) -> list[float]: ...
    def truncate(self, length: int, /) -> None: ...

def load_model(
    device: Device,
    graph: Graph,
    outputs: Sequence[str],
    check_indices: bool,
    on_progress: Callable[[str, int, int], object] | None,
    max_loop_trips: int,
    reduced_precision: bool,
    /,
) -> Model: ...
def load_generator(
    device: Device,
    graph: Graph,
    capacity: int,
    chunk: int,
    on_progress: Callable[[str, int, int], object] | None,
    reduced_precision: bool,
    /,
) -> Generator: ...
def adapters() -> list[Adapter]: ...
def operators() -> list[str]: ...
def host_operands(op: str, /) -> list[str]:
    """For each of ONNX's inputs, its name if the host reads it, or else an empty one."""

def has_repeated_inputs(op: str, /) -> bool: ...
def has_several_outputs(op: str, /) -> bool: ...
def open_device(adapter: str, /) -> Device: ...
def bfloat16_bits(source: object, /) -> NDArray[np.uint16] | None: ...
