"""The same program on `onnxruntime` and on `wgops.ort`."""

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_array_equal
from onnx import helper, parser

import wgops
import wgops.ort

TEXT = """<ir_version: 9, opset_import: ["" : 20], producer_name: "maker", model_version: 3,
  doc_string: "words">
shifted (float[N, 2] x, float[2] bias = {1, 2}) => (float[N, 2] y, int64[N, ?] best) {
  y = Add(x, bias)
  best = ArgMax<axis = 1>(y)
}"""
X = np.float32([[5, 1], [0, 0], [2, 7]])


@pytest.fixture
def path(tmp_path):
    model = parser.parse_model(TEXT)
    helper.set_model_props(model, {"labels": "cat\ndog"})
    onnx.save(model, tmp_path / "m.onnx")
    return tmp_path / "m.onnx"


def program(ort, source):
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = ort.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    meta = session.get_modelmeta()
    arguments = [*session.get_inputs(), *session.get_overridable_initializers(), session.get_outputs()[0]]
    seen = [
        [(argument.name, argument.type, argument.shape) for argument in arguments],
        (meta.producer_name, meta.graph_name, meta.version, meta.description, meta.custom_metadata_map),
    ]
    arrays = [
        *session.run(None, {"x": X}),
        *session.run(["best", "y"], {"x": X, "bias": -X[0]}, ort.RunOptions()),
    ]

    x = ort.OrtValue.ortvalue_from_numpy(X.copy())
    y = ort.OrtValue.ortvalue_from_shape_and_type([3, 2], np.float32)
    binding = session.io_binding()
    binding.bind_ortvalue_input("x", x)
    binding.bind_output("best")
    binding.bind_ortvalue_output("y", y)
    for factor in (1, -1):
        x.update_inplace(factor * X)
        session.run_with_iobinding(binding)
        arrays += [*binding.copy_outputs_to_cpu(), y.numpy().copy()]
    seen.append((y.shape(), y.data_type(), y.device_name()))
    return seen + [(type(array), array.dtype, array.tolist()) for array in arrays]


def test_a_program_gives_the_same(path):
    for source in (path, str(path), path.read_bytes()):
        assert program(wgops.ort, source) == program(onnxruntime, source)


def test_bound_values_stay_on_the_gpu(path, monkeypatch):
    ort = wgops.ort
    session = ort.InferenceSession(path, providers=[("CUDAExecutionProvider", {"device_id": 0})])
    first, second = (ort.OrtValue.ortvalue_from_numpy(X, "cuda", 0) for _ in range(2))
    binding = session.io_binding()
    binding.bind_output("best", "cuda")
    with monkeypatch.context() as patch:
        patch.setattr(wgops.Tensor, "__array__", lambda *_, **__: pytest.fail("a Tensor was read"))
        for source, target in ((first, second), (second, first)):
            binding.bind_ortvalue_input("x", source)
            binding.bind_ortvalue_output("y", target)
            session.run_with_iobinding(binding)
    assert_array_equal(first.numpy(), X + np.float32([2, 4]))
    assert binding.get_outputs()[0].device_name() == "webgpu"


def test_mistakes_are_named(path):
    session = wgops.ort.InferenceSession(path)
    with pytest.raises(ValueError, match="no output 'z'; it has y, best"):
        session.run(["z"], {"x": X})
    with pytest.raises(ValueError, match="input 'x' is missing"):
        session.run(None, {})
    with pytest.raises(ValueError, match="bind_ortvalue_input"):
        session.io_binding().bind_input("x", "cuda", 0, np.float32, (3, 2), 4096)
