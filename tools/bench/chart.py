#!/usr/bin/env python3
"""Turns the JSON of `keel bench` into the charts and tables of the docs.

Give the results of any number of machines. Each figure is the median across them.

    chart.py speedups a.json b.json c.json >speedups.svg
    chart.py copies a.json b.json c.json >copies.svg
    chart.py tables a.json b.json c.json
"""

import argparse
import json
import math
import re
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

# The name and the colour of each driver, in the order in which they are shown.
DRIVERS = {
    "cuda": ("CUDA", "#0072b2"),
    "vulkan": ("Vulkan", "#e69f00"),
    "opencl": ("OpenCL", "#009e73"),
    "hsa": ("HSA", "#cc79a7"),
}
APPLICATIONS = ("decoder_step", "stencil_app", "stencil_2048")
WAYS = ("upload", "download")


class Results:
    """The results of all machines, by case and driver."""

    def __init__(self, files: Iterable[Path]) -> None:
        self.rows: dict[tuple[str, str], list[dict[str, Any]]] = {}
        for file in files:
            for row in json.loads(file.read_text())["results"]:
                self.rows.setdefault((row["case"], row["device"].split(":")[0]), []).append(row)
        self.cases = list(dict.fromkeys(case for case, _ in self.rows))
        self.drivers = [name for name in DRIVERS if any(name == found for _, found in self.rows)]

    def values(self, case: str, driver: str, key: str) -> list[float]:
        return [row[key] for row in self.rows.get((case, driver), []) if row.get(key)]

    def medians(self, case: str, key: str) -> dict[str, float]:
        """For each driver that has the figure."""
        found = {driver: self.values(case, driver, key) for driver in self.drivers}
        return {driver: statistics.median(values) for driver, values in found.items() if values}

    def unit(self, case: str) -> str:
        unit = next(rows[0]["unit"] for (name, _), rows in self.rows.items() if name == case)
        return str(unit).replace("us", "µs")

    def copies(self, way: str) -> dict[int, str]:
        """The cases that copy one way, by their size in bytes."""
        cases = [case for case in self.cases if case.startswith(way) and is_sized_copy(case)]
        return dict(
            sorted((int(max(self.medians(case, "bytes").values())), case) for case in cases)
        )


@dataclass
class Section:
    """Cases that are compared with the same kind of baseline."""

    title: str
    cases: list[str]
    speedup: str = "speedup"  # The JSON keys of the speedup, and of the baseline's own figure.
    baseline: str = "vendor"


def is_sized_copy(case: str) -> bool:
    return re.fullmatch(r"(up|down)load_\d+\w*", case) is not None


def sections(results: Results) -> list[Section]:
    compared = [c for c in results.cases if results.medians(c, "speedup") and not is_sized_copy(c)]
    applications = [case for case in APPLICATIONS if case in compared]
    features = [case for case in compared if case.startswith(("assert_", "indirect_"))]
    portable = [case for case in compared if case.startswith("portable_")]
    others = [case for case in compared if case not in applications + features + portable]
    recorded = [c for c in applications + others if results.medians(c, "batched_speedup")]
    found = [
        Section("Applications, against plain launches", applications),
        Section("Against a hand-made graph or recording", recorded, "batched_speedup", "batched"),
        Section("Single operations, against the vendor's calls", others),
        Section("Against Keel's own plain launch", features),
        Section("Keel's compiler against nvcc", portable),
    ]
    return [section for section in found if section.cases]


def number(value: float) -> str:
    """Three significant digits, or a whole number."""
    return f"{value:,.{max(2 - math.floor(math.log10(value)), 0)}f}"


def ratio(speedup: float) -> str:
    return f"{speedup:.2f}" if speedup < 10 else number(speedup)


def size_name(size: int) -> str:
    power = min((size.bit_length() - 1) // 10, 3)
    return f"{size / 1024**power:g} {('B', 'KiB', 'MiB', 'GiB')[power]}"


@dataclass
class Axis:
    """Places values between two pixels, on a logarithmic scale. Those beyond it are cut off."""

    least: float
    most: float
    start: float
    end: float

    def place(self, value: float) -> float:
        clipped = min(max(value, self.least), self.most)
        part = math.log(clipped / self.least, self.most / self.least)
        return self.start + part * (self.end - self.start)

    def powers(self, of: int) -> list[float]:
        steps = math.floor(math.log(self.most / self.least, of) + 1e-9)
        return [self.least * of**step for step in range(steps + 1)]


def speedup_axis(speedups: Sequence[float], start: float, end: float) -> Axis:
    """From a half or less to two or more, but no further than sixteen either way."""
    least = max(math.floor(math.log2(min(0.5, *speedups))), -4)
    most = min(math.ceil(math.log2(max(2, *speedups))), 4)
    return Axis(2.0**least, 2.0**most, start, end)


def text(x: float, y: float, words: str, anchor: str = "start", style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {style}>{escape(words)}</text>'


def box(start: float, end: float, y: float, height: float, colour: str) -> str:
    size = f'width="{max(abs(end - start), 1):.1f}" height="{height}"'
    return f'<rect x="{min(start, end):.1f}" y="{y}" {size} fill="{colour}"/>'


def line(points: Iterable[tuple[float, float]], colour: str, width: int = 1) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def grid_colour(speedup: float) -> str:
    return "#333" if speedup == 1 else "#ddd"


def legend(drivers: Iterable[str], left: float) -> list[str]:
    parts = []
    for index, driver in enumerate(drivers):
        name, colour = DRIVERS[driver]
        x = left + 90 * index
        parts += [box(x, x + 11, 12, 10, colour), text(x + 16, 21, name)]
    return parts


def svg(width: int, height: int, parts: Iterable[str]) -> str:
    size = f'width="{width}" height="{height}"'
    font = 'font-family="sans-serif" font-size="12"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>"])


def speedups_chart(results: Results) -> str:
    left, right, bar = 150, 710, 11
    shown = sections(results)
    if not shown:
        raise SystemExit("the results have no case to chart")
    speedups = [v for s in shown for c in s.cases for v in results.medians(c, s.speedup).values()]
    axis = speedup_axis(speedups, left, right)
    grid, parts = [], legend(results.drivers, left)
    parts += [text(axis.place(tick), 44, f"{tick:g}×", "middle") for tick in axis.powers(2)]
    y = 50
    for section in shown:
        parts.append(text(8, y + 14, section.title, style='font-weight="bold"'))
        top = y = y + 24
        for case in section.cases:
            medians = results.medians(case, section.speedup)
            parts.append(text(left - 8, y + bar * len(medians) / 2 + 4, case, "end"))
            for driver, speedup in medians.items():
                parts.append(
                    box(axis.place(1), axis.place(speedup), y, bar - 1, DRIVERS[driver][1])
                )
                beside = axis.place(max(speedup, 1)) + 4
                parts.append(text(beside, y + 9, ratio(speedup), style='font-size="10"'))
                y += bar
            y += 8
        for tick in axis.powers(2):
            x = axis.place(tick)
            grid.append(line([(x, top - 4), (x, y - 4)], grid_colour(tick)))
    return svg(right + 50, y + 6, grid + parts)


def copies_chart(results: Results) -> str:
    top, bottom, width = 60, 300, 320
    curves = {
        way: {size: results.medians(case, "speedup") for size, case in results.copies(way).items()}
        for way in WAYS
    }
    speedups = [v for curve in curves.values() for point in curve.values() for v in point.values()]
    if not speedups:
        raise SystemExit("the results have no copies to chart")
    up = speedup_axis(speedups, bottom, top)
    parts = legend(results.drivers, 50)
    for panel, (way, curve) in enumerate(curves.items()):
        left = 50 + panel * (width + 60)
        across = Axis(64, 2**30, left, left + width)
        title = f"{way.capitalize()}: Keel's speed over the vendor's"
        parts.append(text(left, top - 12, title, style='font-weight="bold"'))
        for size in across.powers(16):
            x = across.place(size)
            parts.append(line([(x, top), (x, bottom)], "#ddd"))
            parts.append(text(x, bottom + 16, size_name(int(size)), "middle", 'font-size="11"'))
        for tick in up.powers(2):
            y = up.place(tick)
            parts.append(line([(left, y), (left + width, y)], grid_colour(tick)))
            parts.append(text(left - 6, y + 4, f"{tick:g}×", "end"))
        for driver in results.drivers:
            points = [(size, found[driver]) for size, found in curve.items() if driver in found]
            placed = [(across.place(size), up.place(speedup)) for size, speedup in points]
            parts.append(line(placed, DRIVERS[driver][1], 2))
    return svg(2 * width + 140, bottom + 28, parts)


def table(title: str, labels: list[str], drivers: list[str], rows: list[list[str]]) -> str:
    lines = [labels + [DRIVERS[driver][0] for driver in drivers], *rows]
    head, *body = ["| " + " | ".join(cells) + " |" for cells in lines]
    rule = "|" + "---|" * len(labels) + "--:|" * len(drivers)
    return "\n".join([f"### {title}", "", head, rule, *body])


def cell(results: Results, section: Section, case: str, driver: str) -> str:
    """The speedup, its range across machines, and below them Keel's figure and the baseline's."""
    speedups = results.values(case, driver, section.speedup)
    if not speedups:
        return ""
    spread = f" ({ratio(min(speedups))} to {ratio(max(speedups))})" if len(speedups) > 1 else ""
    keel, other = (number(results.medians(case, key)[driver]) for key in ("keel", section.baseline))
    return f"**{ratio(statistics.median(speedups))}×**{spread}<br>{keel} / {other}"


def comparison_table(results: Results, section: Section, labels: list[str]) -> str:
    measured = {d for case in section.cases for d in results.medians(case, section.speedup)}
    drivers = [driver for driver in results.drivers if driver in measured]
    rows = [
        [label, results.unit(case), *(cell(results, section, case, driver) for driver in drivers)]
        for label, case in zip(labels, section.cases, strict=True)
    ]
    return table(section.title, ["Case", "Unit"], drivers, rows)


def tables(results: Results) -> str:
    found = [comparison_table(results, s, [f"`{c}`" for c in s.cases]) for s in sections(results)]
    for way in WAYS:
        if copies := results.copies(way):
            section = Section(f"{way.capitalize()}s of plain memory", list(copies.values()))
            found.append(comparison_table(results, section, [size_name(size) for size in copies]))
    rows = []
    for case in results.cases:
        if (figures := results.medians(case, "keel")) and not results.medians(case, "speedup"):
            cells = [number(figures[d]) if d in figures else "" for d in results.drivers]
            rows.append([f"`{case}`", results.unit(case), *cells])
    if rows:
        found.append(table("Keel alone", ["Case", "Unit"], results.drivers, rows))
    return "\n\n".join(found)


def main() -> None:
    outputs = {"speedups": speedups_chart, "copies": copies_chart, "tables": tables}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("output", choices=outputs)
    parser.add_argument("files", nargs="+", type=Path, help="from `keel bench --json`")
    arguments = parser.parse_args()
    print(outputs[arguments.output](Results(arguments.files)))


if __name__ == "__main__":
    main()
