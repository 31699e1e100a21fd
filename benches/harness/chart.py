"""The bar chart of stream-job's leads, as SVG."""

import math
from collections.abc import Sequence
from html import escape

from .context import BenchError

WIDTH: int = 760
LEFT: int = 280
RIGHT: int = 60
TOP: int = 64
ROW: int = 30
TICKS: tuple[float, ...] = (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)
# It has a background of its own, since an image cannot tell the colour of the page around it.
STYLE: str = """
text { font: 13px system-ui, "DejaVu Sans", sans-serif; fill: #1f2328 }
.title { font-size: 16px } .title, .ratio { font-weight: 600 } .note { font-size: 12px; fill: #59636e }
.card { fill: #ffffff; stroke: #d1d9e0 } .grid { stroke: #e4e8ec } .flink { stroke: #59636e } .bar { fill: #2f7de1 }
@media (prefers-color-scheme: dark) {
  text { fill: #f0f6fc } .note { fill: #9198a1 }
  .card { fill: #151b23; stroke: #3d444d } .grid { stroke: #2a313c } .flink { stroke: #9198a1 } .bar { fill: #4493f8 }
}
"""
TITLE: str = "Throughput, in multiples of Flink's"


def draw(leads: Sequence[tuple[str, float]]) -> str:
    """Bars start at Flink's own speed, on a logarithmic axis."""
    if not leads:
        raise BenchError("there is nothing to chart, since no suite has run beside Flink")
    ratios = [ratio for _, ratio in leads]
    low, high = min(1, *ratios), max(2, *ratios)
    bottom = TOP + ROW * len(leads)

    def x(ratio: float) -> float:
        return round(LEFT + (WIDTH - LEFT - RIGHT) * math.log(ratio / low) / math.log(high / low), 1)

    def text(kind: str, across: float, down: float, anchor: str, words: str) -> str:
        return f'<text class="{kind}" x="{across:g}" y="{down:g}" text-anchor="{anchor}">{escape(words, False)}</text>'

    shapes = [
        f'<rect class="card" x="0.5" y="0.5" width="{WIDTH - 1}" height="{bottom + 35}" rx="8"/>',
        text("title", 20, 30, "start", TITLE),
        text("note", 20, 49, "start", "Same input and cores, exactly once, checkpoints every 3 s. Logarithmic scale."),
    ]
    for tick in (tick for tick in TICKS if low <= tick <= high):
        kind, label = ("flink", "Flink") if tick == 1 else ("grid", f"{tick:g}×")
        shapes.append(f'<path class="{kind}" d="M{x(tick)} {TOP}V{bottom + 4}"/>')
        shapes.append(text("note", x(tick), bottom + 20, "middle", label))
    for index, (work, ratio) in enumerate(leads):
        top, (start, end) = TOP + ROW * index, sorted([x(1), x(ratio)])
        shapes.append(text("work", LEFT - 12, top + 20, "end", work))
        shapes.append(f'<rect class="bar" x="{start}" y="{top + 6}" width="{end - start:.1f}" height="18" rx="2"/>')
        shapes.append(text("ratio", end + 7, top + 20, "start", f"{ratio:.{int(ratio < 20)}f}×"))
    size = f'width="{WIDTH}" height="{bottom + 36}" viewBox="0 0 {WIDTH} {bottom + 36}"'
    head = [f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img">', f"<title>{TITLE}</title>"]
    return "\n".join([*head, f"<style>{STYLE}</style>", *shapes, "</svg>\n"])
