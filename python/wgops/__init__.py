"""WebGPU kernels for ONNX operators, on NumPy arrays and on tensors that stay on the GPU."""

from wgops._core import DeviceError, version
from wgops._device import Device, DeviceInfo, devices
from wgops._generator import Generator
from wgops._image import preprocess_image
from wgops._info import ModelInfo, ValueInfo
from wgops._model import Graph, Model
from wgops._operators import bias_add, call, operators, resize, tile, transpose, where
from wgops._tensor import Tensor, asarray

__version__ = version
del version

__all__ = [
    "Device",
    "DeviceError",
    "DeviceInfo",
    "Generator",
    "Graph",
    "Model",
    "ModelInfo",
    "Tensor",
    "ValueInfo",
    "asarray",
    "bias_add",
    "call",
    "devices",
    "operators",
    "preprocess_image",
    "resize",
    "tile",
    "transpose",
    "where",
]
