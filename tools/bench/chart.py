#!/usr/bin/env python3
"""Draws the speedups in the JSON of `keel bench` as SVG: chart.py <results.json >chart.svg"""

import json
import math
import sys
from html import escape

COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7"]
LEFT, WIDTH, TOP, BAR = 150, 560, 56, 11
LEAST, MOST = 0.5, 16.0


def position(speedup: float) -> float:
    """The axis is logarithmic, and longer bars are cut off."""
    return LEFT + WIDTH * math.log(min(max(speedup, LEAST), MOST) / LEAST, MOST / LEAST)


def text(x: float, y: float, words: str, anchor: str = "start", size: int = 12) -> str:
    style = f'text-anchor="{anchor}" font-size="{size}"'
    return f'<text x="{x:.1f}" y="{y}" {style}>{escape(words)}</text>'


def bar(start: float, end: float, y: int, colour: str) -> str:
    size = f'width="{max(abs(end - start), 1):.1f}" height="{BAR - 1}"'
    return f'<rect x="{min(start, end):.1f}" y="{y}" {size} fill="{colour}"/>'


def main() -> None:
    results = [result for result in json.load(sys.stdin)["results"] if result["speedup"]]
    devices = list(dict.fromkeys(result["device"] for result in results))
    colours = {device: COLOURS[index % len(COLOURS)] for index, device in enumerate(devices)}
    parts = []
    for index, device in enumerate(devices):
        x = LEFT + 110 * index
        parts += [bar(x, x + BAR, 12, colours[device]), text(x + 16, 21, device)]
    y = TOP
    for case in dict.fromkeys(result["case"] for result in results):
        rows = [result for result in results if result["case"] == case]
        parts.append(text(LEFT - 8, y + BAR * len(rows) // 2 + 4, case, "end"))
        for row in rows:
            speedup = row["speedup"]
            parts.append(bar(position(1), position(speedup), y, colours[row["device"]]))
            label = f"{speedup:.2f}" if speedup < 10 else f"{speedup:,.0f}"
            parts.append(text(position(max(speedup, 1)) + 4, y + 9, label, size=10))
            y += BAR
        y += 8
    for tick in 0.5, 1, 2, 4, 8, 16:
        line = f"M{position(tick):.1f} {TOP - 6}V{y}"
        parts.insert(0, f'<path d="{line}" stroke="{"#333" if tick == 1 else "#ddd"}"/>')
        parts.append(text(position(tick), TOP - 10, f"{tick}×", "middle"))
    size = f'width="{LEFT + WIDTH + 50}" height="{y + 6}"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif">')
    print(f'<rect {size} fill="white"/>', *parts, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
