"""Bar charts in SVG, a panel for each row."""

import importlib
import statistics
from pathlib import Path
from typing import NamedTuple

from report import quartiles
from rows import Results, Row, number
from runner import HARNESS

OUR_COLOUR, PEER_COLOUR = "#0b6bcb", "#a6adb5"
COLUMNS = 2


class Bar(NamedTuple):
    label: str
    is_ours: bool
    text: str
    samples: list[float]


class Panel(NamedTuple):
    title: str
    bars: list[Bar]


def draw(path: Path, title: str, results: Results, rows: list[Row]) -> None:
    def bar(row: Row, name: str) -> Bar:
        samples = results.samples(row, name)
        text = (number(statistics.median(samples)) if samples
                else results.outcomes[row.job][name].state)
        return Bar(results.labels.get(name, name), name not in results.peers, text, samples)

    draw_panels(path, title, [
        Panel(f"{row.title} ({row.unit})",
              [bar(row, name) for name in results.outcomes[row.job] if name != HARNESS])
        for row in rows])


def draw_panels(path: Path, title: str, panels: list[Panel]) -> None:
    """Raises ImportError without matplotlib."""
    matplotlib = importlib.import_module("matplotlib")
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "bench", "font.size": 9,
                                "font.sans-serif": ["DejaVu Sans", "Verdana"]})
    lines = -(-len(panels) // COLUMNS)
    figure = importlib.import_module("matplotlib.figure").Figure(
        figsize=(9, 0.4 + lines * (0.5 + 0.2 * len(panels[0].bars))), layout="constrained")
    figure.get_layout_engine().set(w_pad=0.12)
    figure.suptitle(title, fontweight="bold")
    for index, (heading, bars) in enumerate(panels):
        # One very slow peer must not flatten the rest: its bar is cut, and hatched.
        ranked = sorted(statistics.median(bar.samples) for bar in bars if bar.samples) or [1]
        longest = max(x for x in ranked if x <= 5 * abs(ranked[len(ranked) // 2])) or 1
        axes = figure.add_subplot(lines, COLUMNS, index + 1)
        for place, bar in enumerate(bars):
            end = 0.0
            if bar.samples:
                low, middle, high = quartiles(bar.samples)
                end = min(middle, 1.15 * longest)
                axes.barh(place, end, 0.7, color=OUR_COLOUR if bar.is_ours else PEER_COLOUR,
                          hatch="//" if middle > longest else None, edgecolor="white", linewidth=0)
                if middle <= longest and low < high:
                    end = min(max(end, high), 1.15 * longest)
                    axes.plot([low, end], [place, place], color="black", linewidth=1)
            axes.annotate(bar.text, (max(end, 0), place), (4, 0), textcoords="offset points",
                          va="center", fontweight="bold" if bar.is_ours else "normal")
        axes.set_title(heading, loc="left", x=-0.3, fontsize=9, fontweight="bold")
        axes.set_yticks(range(len(bars)), [bar.label for bar in bars])
        axes.set(xlim=(0, 1.45 * longest), ylim=(len(bars) - 0.4, -0.6), xticks=[])
        axes.tick_params(length=0)
        for side in ("top", "right", "bottom"):
            axes.spines[side].set_visible(False)
    figure.savefig(path, metadata={"Date": None, "Creator": None, "Title": title})
