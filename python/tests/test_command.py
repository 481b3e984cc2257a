"""The command on models, against ONNX's own tools."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import parser

TEXT = """<ir_version: 9, opset_import: ["" : 20]>
g (int64[N] ids, float[2] other, float[3] table = {5, 6, 7}) => (float[N] y, float[2] z) {
  [lookup] rows = Gather(table, ids)
  y = Neg(rows)
  z = StringNormalizer(other)
}"""


@pytest.fixture
def wgops(tmp_path):
    onnx.save(parser.parse_model(TEXT), tmp_path / "m.onnx")
    np.save(tmp_path / "good.npy", [2, -3])
    np.save(tmp_path / "bad.npy", [2, 99999])
    np.save(tmp_path / "table.npy", np.float32([1, 2, 3]))

    def run(arguments, status=0):
        command = [sys.executable, "-m", "wgops", *arguments.split()]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert result.returncode == status, result.stderr
        return result.stdout + result.stderr

    return run


def test_info_lists_what_is_lacking(wgops):
    text = wgops("info m.onnx")
    assert "int64[N]" in text
    assert "float32[3], with a default" in text
    assert "wgops lacks ai.onnx.StringNormalizer" in text
    assert json.loads(wgops("info m.onnx --json"))["weight_bytes"] == 12


def test_run_computes_only_what_is_asked_for(wgops, tmp_path):
    assert "warning" not in wgops("run m.onnx -i ids=good.npy -o rows=rows.pb -o y=y.npy")
    rows = onnx.load_tensor(tmp_path / "rows.pb")
    assert (rows.name, onnx.numpy_helper.to_array(rows).tolist()) == ("rows", [7, 5])
    wgops("run m.onnx -i ids=good.npy -i table=table.npy -o y=y.npy")
    assert np.load(tmp_path / "y.npy").tolist() == [-3, -1]
    assert "lacks the operator ai.onnx.StringNormalizer" in wgops("run m.onnx -o z=z.npy", status=2)


def test_two_outputs_cannot_share_a_file(wgops, tmp_path):
    (tmp_path / "link.npy").symlink_to("y.npy")
    for other in ("y.npy", "./y.npy", "link.npy"):
        assert "another output" in wgops(f"run m.onnx -i ids=good.npy -o y=y.npy -o rows={other}", status=2)
    assert not (tmp_path / "y.npy").exists()


@pytest.mark.parametrize(
    ("call", "node"),
    [("m.onnx -i ids=bad.npy", "Gather 'lookup'"), ("Gather -i data=table.npy -i indices=bad.npy", "Gather")],
)
def test_an_index_out_of_range_is_a_warning_or_an_error(wgops, tmp_path, call, node):
    fault = f"{node}: index 99999 is out of range"
    assert fault in wgops(f"run {call} -o y=y.npy --check-indices", status=2)
    assert not (tmp_path / "y.npy").exists()
    assert f"warning: {fault}" in wgops(f"run {call} -o y=y.npy")
    assert np.load(tmp_path / "y.npy")[1] == 0
