import shutil
import sys
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import parser

import wgops

TEXT = """<ir_version: 9, opset_import: ["" : 20]>
g (float[N, 6] x, int64[2] shape) => (float[A, B] y, bool[A, B] positive) <float[3] gain = {1, 2, -3}> {
  rows = Reshape(x, shape)
  scaled = Mul(rows, gain)
  y = LeakyRelu<alpha = 0.25>(scaled)
  zero = Constant<value_float = 0.0>()
  positive = Greater(y, zero)
}"""


def saved(tmp_path, text):
    path = tmp_path / "größe model.onnx"
    onnx.save(parser.parse_model(text), path)
    return path


def test_any_operator_is_called_by_name():
    x = np.arange(6, dtype=np.int64).reshape(2, 3)
    assert np.array_equal(wgops.call("Add", x, x[0]), x + x[0])
    assert np.asarray(wgops.call("Cast", x, to=np.float16)).dtype == np.float16
    assert np.array_equal(wgops.call("Slice", x, starts=[1], ends=[2**63 - 1]), x[1:])
    assert np.array_equal(wgops.call("Range", start=2**40, limit=2**40 + 3, delta=1), np.arange(3) + 2**40)
    assert np.array_equal(wgops.call("Clip", np.uint64([2**64 - 1]), max=2**63 + 1), np.uint64([2**63 + 1]))
    (only,) = wgops.call("Split", x, num_outputs=1)
    left, right = wgops.call("Split", only, split=np.array([1, 2]), axis=-1)
    assert np.array_equal(np.hstack([right, left]), np.roll(x, -1, axis=1))
    with pytest.raises(ValueError, match="Add: A is int64, but B is float64"):
        wgops.call("Add", x, x / 2)


@pytest.mark.parametrize("rows", [1, 5])
def test_a_model_agrees_with_onnx_runtime(tmp_path, rows):
    path = saved(tmp_path, TEXT)
    inputs = {
        "x": np.random.default_rng(0).standard_normal((rows, 6), np.float32),
        "shape": np.array([-1, 3]),
    }
    model = wgops.Model(path)
    assert (model.inputs, model.outputs) == (["x", "shape"], ["y", "positive"])
    for got, want in zip(
        model.run(inputs).values(), onnxruntime.InferenceSession(path).run(None, inputs), strict=True
    ):
        np.testing.assert_array_equal(got, want, strict=True)
    assert model.run(x=wgops.asarray(inputs["x"]), shape=[-1, 3])["y"].shape == (2 * rows, 3)


def test_a_graph_is_built_in_code():
    graph = wgops.Graph()
    x = graph.input("x", np.uint8, ["N", None])
    capped = graph.node("Clip", graph.node("Cast", x, to="float32"), None, graph.constant(np.float32(3)))
    graph.node_with_outputs("Split", ["a", "b"], capped, axis=1)
    graph.output("b", "a")
    results = wgops.Model(graph).run(x=[[1, 2, 3, 4]])
    assert {name: np.asarray(value).tolist() for name, value in results.items()} == {
        "a": [[1, 2]],
        "b": [[3, 3]],
    }


def test_bad_models_and_inputs_are_refused(tmp_path):
    with pytest.raises(FileNotFoundError):
        wgops.Model(tmp_path / "absent.onnx")
    with pytest.raises(ValueError, match=r"model\.onnx: .*Det.*StringNormalizer"):
        wgops.Model(saved(tmp_path, TEXT.replace("Mul", "StringNormalizer").replace("LeakyRelu", "Det")))
    model = wgops.Model(saved(tmp_path, TEXT))
    with pytest.raises(ValueError, match=r"'x' is float64\[1, 6\], but the model declares float32\[N, 6\]"):
        model.run(x=np.zeros((1, 6)), shape=[2, 3])
    with pytest.raises(ValueError, match="input 'shape' is missing"):
        model.run(x=np.zeros((1, 6), np.float32))


def test_a_model_is_described_without_being_run(tmp_path):
    path = saved(tmp_path, TEXT.replace("Greater", "StringNormalizer"))
    info = wgops.Model.describe(path)
    assert info == wgops.Model.describe(path.read_bytes())
    assert info.inputs[0] == wgops.ValueInfo("x", "float32", ("N", 6), has_default=False)
    assert info.outputs[1] == wgops.ValueInfo("positive", "bool", ("A", "B"), has_default=False)
    assert (info.opsets, info.weight_bytes, info.lacking) == (
        {"ai.onnx": 20},
        16,
        ["ai.onnx.StringNormalizer"],
    )
    path = saved(tmp_path, TEXT)
    assert wgops.Model(path).info == wgops.Model.describe(path)


def test_an_inner_tensor_needs_only_its_own_nodes():
    contents = parser.parse_model(TEXT.replace("Greater", "StringNormalizer")).SerializeToString()
    steps = []
    model = wgops.Model(contents, outputs=["scaled"], on_progress=lambda *progress: steps.append(progress))
    (scaled,) = model.run(x=[[1, 1, 1, 2, 2, 2]], shape=[2, 3]).values()
    assert np.asarray(scaled).tolist() == [[1, 2, -3], [2, 4, -6]]
    assert ("reading", 12, 12) in steps
    with pytest.raises(ValueError, match="no output 'scald'"):
        wgops.Model(contents, outputs="scald")
    with pytest.raises(ValueError, match="truncated"):
        wgops.Model(contents[:-9])
    with pytest.raises(ZeroDivisionError):
        wgops.Model(contents, outputs="scaled", on_progress=lambda *_: 1 / 0)


def test_an_input_overrides_its_initializer(tmp_path):
    text = TEXT.replace("int64[2] shape", "int64[2] shape = {-1, 3}, float[3] gain = {1, 2, 3}")
    path = saved(tmp_path, text.replace("<float[3] gain = {1, 2, -3}>", ""))
    model, session = wgops.Model(path), onnxruntime.InferenceSession(path)
    assert model.inputs == ["x"]
    x = np.ones((2, 6), np.float32)
    for more in ({}, {"gain": np.float32([4, 5, 6])}, {"shape": np.array([4, 3])}, {}):
        np.testing.assert_array_equal(model.run(x=x, **more)["y"], session.run(None, {"x": x, **more})[0])


def test_a_newer_opset_is_a_warning(tmp_path):
    with pytest.warns(UserWarning, match="opset 99 is newer"):
        wgops.Model(saved(tmp_path, TEXT.replace(": 20", ": 99")))


def test_indices_are_checked_on_request():
    graph = wgops.Graph()
    graph.output(graph.node("Gather", graph.constant([7, 8]), graph.input("ids", np.int64), output="y"))
    assert np.asarray(wgops.Model(graph).run(ids=[1, 99999])["y"]).tolist() == [8, 0]
    checked = wgops.Model(graph, check_indices=True)
    bad, good = (checked.run(ids=ids)["y"] for ids in ([1, 99999], [1, -2]))
    assert np.asarray(good).tolist() == [8, 7]
    with pytest.raises(ValueError, match="Gather 'y': index 99999 is out of range"):
        np.asarray(bad)


def test_a_prepared_shape_compiles_nothing_and_writes_into_given_tensors(tmp_path):
    steps = []
    model = wgops.Model(saved(tmp_path, TEXT), on_progress=lambda step, *_: steps.append(step))
    x = np.arange(24, dtype=np.float32).reshape(4, 6)
    expected = {name: value.numpy() for name, value in model.run(x=x, shape=[8, 3]).items()}
    model.prepare(x=(4, 6), shape=[8, 3])
    steps.clear()
    np.testing.assert_array_equal(model.run(x=x, shape=[8, 3])["y"], expected["y"])
    assert steps == []
    for names in (expected, ["y"]):
        mine = {name: wgops.asarray(np.zeros_like(expected[name])) for name in names}
        assert model.run_into(mine, x=x, shape=[8, 3])["y"] is mine["y"]
        for name in names:
            np.testing.assert_array_equal(mine[name], expected[name])
    with pytest.raises(ValueError, match=r"output 'y' is float32\[4, 6\], but gets float32\[8, 3\]"):
        model.run_into({"y": wgops.asarray(x)}, x=x, shape=[8, 3])


def test_a_model_comes_from_hugging_face_with_its_external_data(tmp_path, monkeypatch):
    published, cache = tmp_path / "published", tmp_path / "snapshots/abc123"
    (published / "onnx").mkdir(parents=True)
    model = parser.parse_model(TEXT)
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(np.float32([1, 2, -3]), "gain"))
    onnx.save(
        model, published / "onnx/m.onnx", save_as_external_data=True, location="m.data", size_threshold=0
    )
    asked = []

    def hf_hub_download(repository, file, revision):
        asked.append((repository, file, revision))
        (cache / file).parent.mkdir(parents=True, exist_ok=True)
        return shutil.copy(published / file, cache / file)

    monkeypatch.setitem(sys.modules, "huggingface_hub", SimpleNamespace(hf_hub_download=hf_hub_download))
    y = wgops.Model("hf://owner/name@v1/onnx/m.onnx").run(x=[[1, 1, 1, 2, 2, 2]], shape=[2, 3])["y"]
    assert y.tolist()[1][:2] == [2, 4]
    assert asked == [("owner/name", "onnx/m.onnx", "v1"), ("owner/name", "onnx/m.data", "abc123")]
    with pytest.raises(ValueError, match="must be hf://OWNER/NAME/FILE"):
        wgops.Model("hf://owner/name")
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(ImportError, match=r"wgops\[hub\]"):
        wgops.Model("hf://owner/name/m.onnx")
