"""WebGPU kernels for ONNX operators, on NumPy arrays and on tensors that stay on the GPU."""

from wgops._core import DeviceError
from wgops._device import Device
from wgops._operators import bias_add, resize, tile, transpose, where
from wgops._tensor import Tensor, asarray

__all__ = ["Device", "DeviceError", "Tensor", "asarray", "bias_add", "resize", "tile", "transpose", "where"]
