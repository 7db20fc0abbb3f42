"""Bar charts in SVG, a panel for each row."""

import importlib
from pathlib import Path

from report import quartiles
from rows import Results, Row, number
from runner import HARNESS, OURS

OUR_COLOUR, PEER_COLOUR = "#0b6bcb", "#a6adb5"
COLUMNS = 2


def draw(path: Path, title: str, results: Results, rows: list[Row]) -> None:
    """Raises ImportError without matplotlib."""
    matplotlib = importlib.import_module("matplotlib")
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "bench", "font.size": 9,
                                "font.sans-serif": ["DejaVu Sans", "Verdana"]})
    lines = -(-len(rows) // COLUMNS)
    figure = importlib.import_module("matplotlib.figure").Figure(
        figsize=(9, 0.4 + 1.7 * lines), layout="constrained")
    figure.get_layout_engine().set(w_pad=0.12)
    figure.suptitle(title, fontweight="bold")
    for index, row in enumerate(rows):
        outcomes = results.outcomes[row.job]
        names = [name for name in outcomes if name != HARNESS]
        values = {name: results.value(row, name) for name in names if results.samples(row, name)}
        # One very slow peer must not flatten the rest: its bar is cut, and hatched.
        ranked = sorted(values.values()) or [1]
        longest = max(x for x in ranked if x <= 5 * abs(ranked[len(ranked) // 2])) or 1
        axes = figure.add_subplot(lines, COLUMNS, index + 1)
        for place, name in enumerate(names):
            end, text = 0.0, outcomes[name].state
            if name in values:
                is_cut = values[name] > longest
                end, text = min(values[name], 1.15 * longest), number(values[name])
                axes.barh(place, end, 0.7, color=OUR_COLOUR if name == OURS else PEER_COLOUR,
                          hatch="//" if is_cut else None, edgecolor="white", linewidth=0)
                low, _, high = quartiles(results.samples(row, name))
                if not is_cut and low < high:
                    end = min(max(end, high), 1.15 * longest)
                    axes.plot([low, end], [place, place], color="black", linewidth=1)
            axes.annotate(text, (max(end, 0), place), (4, 0), textcoords="offset points",
                          va="center", fontweight="bold" if name == OURS else "normal")
        axes.set_title(f"{row.title} ({row.unit})", loc="left", x=-0.3, fontsize=9,
                       fontweight="bold")
        axes.set_yticks(range(len(names)), [results.labels.get(name, name) for name in names])
        axes.set(xlim=(0, 1.45 * longest), ylim=(len(names) - 0.4, -0.6), xticks=[])
        axes.tick_params(length=0)
        for side in ("top", "right", "bottom"):
            axes.spines[side].set_visible(False)
    figure.savefig(path, metadata={"Date": None, "Creator": None, "Title": title})
