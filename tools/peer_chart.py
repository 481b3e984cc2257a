#!/usr/bin/env python3
"""Draws a result file of bench_torch.py as an SVG chart, and prints it as a Markdown table.

python tools/peer_chart.py peers.json docs/performance.svg
"""

import argparse
import json
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

SERIES = [
    ("wgops_us", "wgops", "#0072b2"),
    ("compiled_us", "torch.compile", "#e69f00"),
    ("torch_us", "PyTorch", "#999999"),
]
LARGE_BYTES = 15_000_000
LEFT, TOP, LIMIT_WIDTH, WIDTH, BAR, ROW = 330, 56, 400, 820, 6, 26

Json = dict[str, Any]


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}">{escape(words)}</text>'


def bar(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:g}" y="{y:g}" width="{width:.1f}" height="{height:g}" fill="{colour}"/>'


def chart(device: str, results: Sequence[Json]) -> str:
    bottom = TOP + ROW * len(results)
    parts = [bar(0, 0, WIDTH, bottom + 30, "#ffffff"), text(10, 20, f"Share of the copy limit, {device}")]
    for number, (_, title, colour) in enumerate(SERIES):
        parts += [bar(LEFT + 130 * number, 32, 12, 12, colour), text(LEFT + 130 * number + 17, 42, title)]
    for share in (0, 0.25, 0.5, 0.75, 1):
        x = LEFT + share * LIMIT_WIDTH
        parts += [bar(x, TOP - 4, 1, bottom - TOP + 4, "#dddddd"), text(x, bottom + 16, f"{share}", "middle")]
    for row, result in enumerate(results):
        y = TOP + ROW * row
        parts.append(text(LEFT - 8, y + 13, f"{result['op']} {result['case']}", "end"))
        for number, (key, _, colour) in enumerate(SERIES):
            if key in result:
                width = min(LIMIT_WIDTH * result["copy_us"] / result[key], WIDTH - LEFT)
                parts.append(bar(LEFT, y + BAR * number, width, BAR, colour))
    frame = f'viewBox="0 0 {WIDTH} {bottom + 30}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *parts, "</svg>\n"])


def table(results: Sequence[Json]) -> str:
    columns = ["wgops_us", "wgops_copy_us", "torch_us", "compiled_us", "copy_us"]
    lines = [
        "| operator | case | MB | share | wgops | WGSL copy | PyTorch | torch.compile | CUDA copy |",
        "|---|---|--:|--:|--:|--:|--:|--:|--:|",
    ]
    for result in results:
        share = f"{result['wgops_copy_us'] / result['wgops_us']:.2f}"
        times = [f"{result[key]:.1f}" if key in result else "refuses" for key in columns]
        cells = [result["op"], result["case"], f"{result['bytes'] / 1e6:.0f}", share, *times]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("results", type=Path, help="a file of `bench_torch.py --wgops FILE --json`")
    parser.add_argument("chart", type=Path, help="the SVG file to write")
    arguments = parser.parse_args()
    report = json.loads(arguments.results.read_bytes())
    results = [result for result in report["results"] if "wgops_us" in result]
    if not results:
        parser.error(f"{arguments.results} has no times of wgops: give bench_torch.py --wgops")
    large = [result for result in results if result["bytes"] >= LARGE_BYTES]
    arguments.chart.write_text(chart(report["device"], large), encoding="utf-8")
    print(table(results))


if __name__ == "__main__":
    main()
