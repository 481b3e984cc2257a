#!/usr/bin/env python3
"""Draws the models' times beside ONNX Runtime's as an SVG chart.

python tools/model_chart.py wgops.json ort.json docs/models.svg
"""

import argparse
import json
from pathlib import Path

from peer_chart import bar, text

OURS, THEIRS = "#0072b2", "#999999"
LEFT, TOP, LONGEST, WIDTH, BAR, ROW = 230, 56, 420, 740, 12, 34


def chart(device: str, times: dict[str, tuple[float, float]]) -> str:
    height = TOP + ROW * len(times)
    parts = [
        bar(0, 0, WIDTH, height, "#ffffff"),
        text(10, 20, f"Time of a run, {device}. Shorter is better."),
    ]
    for x, title, colour in ((LEFT, "wgops", OURS), (LEFT + 90, "ONNX Runtime's WebGPU", THEIRS)):
        parts += [bar(x, 32, BAR, BAR, colour), text(x + 17, 42, title)]
    for row, (name, pair) in enumerate(times.items()):
        top = TOP + ROW * row
        parts.append(text(LEFT - 8, top + BAR + 4, name, "end"))
        for y, time, colour in zip((top, top + BAR + 1), pair, (OURS, THEIRS), strict=True):
            width = LONGEST * time / max(pair)
            parts += [
                bar(LEFT, y, width, BAR, colour),
                text(LEFT + width + 5, y + 10, f"{time / 1000:.3g} ms"),
            ]
    frame = f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("ours", type=Path, help="a file of `wgops bench --json`")
    parser.add_argument("theirs", type=Path, help="a file of bench_ort.py")
    parser.add_argument("chart", type=Path, help="the SVG file to write")
    arguments = parser.parse_args()
    ours, theirs = (json.loads(path.read_bytes()) for path in (arguments.ours, arguments.theirs))
    peer = {result["case"]: result["wall_us"] for result in theirs["results"]}
    times = {
        result["case"]: (result["wall_us"], peer[result["case"]])
        for result in ours["results"]
        if result["case"] in peer
    }
    if not times:
        parser.error("the two files have no model in common")
    arguments.chart.write_text(chart(ours["device"], times), encoding="utf-8")


if __name__ == "__main__":
    main()
