"""Draws the peers' ratios to Weft as SVG: a panel for each table, on a logarithmic axis."""

import math
from collections.abc import Iterator, Sequence
from html import escape

from catalogue import TITLES
from summary import Row, Table

COLOURS = {"eager": "#e69f00", "compile": "#cc79a7", "jax": "#0072b2"}  # apart for the colour-blind too
CAPTION = "Median and range; Weft is ahead above 1x"
# The plots start at x = 0, and the labels lie to the left of it.
PLOT_WIDTH, MARGIN, LETTER_WIDTH = 440, 30, 6.5
LEGEND_HEIGHT, HEADING_HEIGHT, ROW_HEIGHT, AXIS_HEIGHT = 36, 28, 26, 30
PEER_PITCH = 7


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'


def line(x1: float, y1: float, x2: float, y2: float, colour: str) -> str:
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="{colour}"/>'


def dot(x: float, y: float, peer: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3.5" fill="{COLOURS[peer]}"/>'


def label(row: Row) -> str:
    failed = [f"{TITLES[program]} failed" for program in sorted(row.failed)]
    return ", ".join(filter(None, [row.title, row.note, *failed]))


def ticks_around(low: float, high: float) -> list[float]:
    """Round numbers, from the last at or below `low` to the first at or above `high`."""
    multiples = [1] if high / low > 300 else [1, 2, 5]
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    ticks = [multiple * 10.0**power for power in powers for multiple in multiples]
    first, last = max(t for t in ticks if t <= low), min(t for t in ticks if t >= high)
    return [tick for tick in ticks if first <= tick <= last]


def panel(table: Table, top: float) -> Iterator[str]:
    ends = [end for row in table.rows for ratio in row.ratios.values() for end in (ratio.low, ratio.high)]
    ticks = ticks_around(min([1, *ends]), max([2, *ends]))

    def x_of(ratio: float) -> float:
        return PLOT_WIDTH * math.log(ratio / ticks[0]) / math.log(ticks[-1] / ticks[0])

    yield text(0, top + 18, f"{table.title}: the peer's over Weft's", 'font-weight="bold"')
    top += HEADING_HEIGHT
    bottom = top + ROW_HEIGHT * len(table.rows)
    for tick in ticks:
        yield line(x_of(tick), top, x_of(tick), bottom, "#000" if tick == 1 else "#ddd")
        yield text(x_of(tick), bottom + 16, f"{tick:,g}x", 'text-anchor="middle"')
    for index, row in enumerate(table.rows):
        middle = top + ROW_HEIGHT * (index + 0.5)
        yield text(-12, middle + 4, label(row), 'text-anchor="end"')
        yield line(0, middle + ROW_HEIGHT / 2, x_of(ticks[-1]), middle + ROW_HEIGHT / 2, "#eee")
        for peer, ratio in row.ratios.items():
            y = middle + PEER_PITCH * (list(COLOURS).index(peer) - 1)
            yield line(x_of(ratio.low), y, x_of(ratio.high), y, COLOURS[peer])
            yield dot(x_of(ratio.median), y, peer)


def svg(tables: Sequence[Table]) -> str:
    shapes = [text(-12, 24, CAPTION, 'text-anchor="end"')]
    for index, peer in enumerate(COLOURS):
        x = 4 + index * PLOT_WIDTH / len(COLOURS)
        shapes += [dot(x, 20, peer), text(x + 10, 24, TITLES[peer])]
    height = LEGEND_HEIGHT
    for table in tables:
        shapes += panel(table, height)
        height += HEADING_HEIGHT + ROW_HEIGHT * len(table.rows) + AXIS_HEIGHT
    labels = [CAPTION, *(label(row) for table in tables for row in table.rows)]
    left = MARGIN + round(LETTER_WIDTH * max(map(len, labels)))
    width = left + PLOT_WIDTH + MARGIN
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="{-left} 0 {width} {height}" font-family="sans-serif" font-size="12">'
    )
    background = f'<rect x="{-left}" width="{width}" height="{height}" fill="#fff"/>'
    return "\n".join([head, background, *shapes, "</svg>\n"])
