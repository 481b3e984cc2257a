"""Writes the tests' models into the folder that is its argument."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser
from summing_decoder import summing_decoder

HEAD = '<ir_version: 9, opset_import: ["" : 20]>'
folder = Path(sys.argv[1])
(folder / "nested").mkdir(parents=True, exist_ok=True)


def layer(rows, columns):
    """y[j] is 2 * j + 1 for an x of ones: the first two rows of the weights count, and the rest cancel."""
    model = parser.parse_model(
        f"{HEAD} g (float[batch, {rows}] x) => (float[batch, {columns}] y)"
        f" {{ p = MatMul(x, w) y = Add(p, b) }}"
    )
    w = np.ones((rows, columns), np.float32)
    w[1::2] = -1
    w[:2] = np.arange(columns)
    bias = np.ones(columns, np.float32)
    model.graph.initializer.extend([numpy_helper.from_array(w, "w"), numpy_helper.from_array(bias, "b")])
    return model


def save_apart(model, name, location):
    (folder / name).with_name(location).unlink(missing_ok=True)
    onnx.save(model, folder / name, save_as_external_data=True, location=location, size_threshold=0)


onnx.save(layer(4096, 3001), folder / "whole.onnx")
save_apart(layer(512, 301), "nested/apart.onnx", "a#b.data")
climbing = onnx.load(folder / "nested/apart.onnx", load_external_data=False)
climbing.graph.initializer[0].external_data[0].value = "../whole.onnx"
(folder / "nested/climbing.onnx").write_bytes(climbing.SerializeToString())
(folder / "cut.onnx").write_bytes((folder / "whole.onnx").read_bytes()[:100_000])
(folder / "decoder.onnx").write_bytes(summing_decoder())

looping = f"""{HEAD} g (int64[N] x, int64 trips) => (int64[1, M] places, int64[N] doubled) {{
  places = NonZero(x)
  doubled = Loop(trips, "", x) <body = b (int64 i, bool go, int64[N] v) => (bool on, int64[N] w) {{
    on = Identity(go)
    w = Add(v, v)
  }}>
}}"""
onnx.save(parser.parse_model(looping), folder / "looping.onnx")

# Over 1 GB: 20 tables of 64 MiB in a sparse file. Row 5 of each starts with its number.
TABLES, ROWS, WIDTH = 20, 16384, 1024
lookups = " ".join(f"r{i} = Gather(t{i}, ids)" for i in range(TABLES))
terms = ", ".join(f"r{i}" for i in range(TABLES))
huge = parser.parse_model(
    f"{HEAD} g (int64[N] ids) => (float[N, {WIDTH}] y) {{ {lookups} y = Sum({terms}) }}"
)
with (folder / "huge.data").open("wb") as data:
    data.truncate(4 * TABLES * ROWS * WIDTH)
    for i in range(TABLES):
        offset = 4 * i * ROWS * WIDTH
        table = huge.graph.initializer.add(name=f"t{i}", data_type=1, dims=[ROWS, WIDTH], data_location=1)
        table.external_data.add(key="location", value="huge.data")
        table.external_data.add(key="offset", value=str(offset))
        data.seek(offset + 4 * 5 * WIDTH)
        data.write(np.float32(i).tobytes())
(folder / "huge.onnx").write_bytes(huge.SerializeToString())
