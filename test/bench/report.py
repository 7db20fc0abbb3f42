"""The results as text for a terminal, CSV and Markdown."""

import csv
import html
import os
import platform
import re
import shutil
import statistics
from pathlib import Path
from typing import Iterator

from rows import Results, Row, Unmeasured, no_slower, number
from runner import BASELINE, OURS

BUSY_SHARE = 0.15
Table = list[list[str]]


def quartiles(samples: list[float]) -> list[float]:
    return statistics.quantiles(samples, method="inclusive") if samples[1:] else samples * 3


def cell(results: Results, row: Row, name: str) -> str:
    """The figure, and half the distance between the quartiles."""
    samples = results.samples(row, name)
    if not samples:
        outcome = results.outcomes[row.job].get(name)
        return outcome.state if outcome and outcome.state != "measured" else ""
    low, _, high = quartiles(samples)
    spread = f" ±{number((high - low) / 2)}" if samples[1:] else ""
    return number(results.value(row, name)) + spread


def verdicts(results: Results, row: Row) -> Iterator[tuple[str, str, str]]:
    is_compared = row.metric in ("ns", "fill_ns") and results.samples(row, BASELINE)
    for target in (*row.targets, *([no_slower(row)] if is_compared else [])):
        try:
            result, met = target.judge(results, row)
            yield target.text, result, "met" if met else "MISSED"
        except Unmeasured as why:
            yield target.text, str(why), "not judged"


def print_row(results: Results, row: Row) -> None:
    print(f"\n{row.name}: {row.title} ({row.unit})")
    for name, outcome in results.outcomes[row.job].items():
        samples, label = results.samples(row, name), results.labels.get(name, name)
        barriers = results.samples(row, name, "barriers") if row.metric == "ns" else []
        if samples:
            print(f"  {label:22}{cell(results, row, name):>22}   least {number(min(samples))}"
                  + (f", {statistics.mean(barriers):.2f} membarriers in 1,000" if barriers else ""))
        elif outcome.reason:
            print(f"  {label:22}{outcome.state:>22}   {outcome.reason}")
    for target, result, verdict in verdicts(results, row):
        print(f"  {verdict}: {target}: {result}")


def write_csv(path: Path, results: Results, rows: list[Row]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["row", "contender", "label", "unit", "state", "reason", "samples", "least",
                         "quartile1", "median", "quartile3", "most", "gets", "misses"])
        for row in rows:
            for name, outcome in results.outcomes[row.job].items():
                samples = results.samples(row, name)
                figures = [min(samples), *quartiles(samples), max(samples)] if samples else []
                writer.writerow([
                    row.name, name, results.labels.get(name, name), row.unit, outcome.state,
                    outcome.reason, len(samples), *([f"{x:.6g}" for x in figures] or [""] * 5),
                    *(round(sum(results.samples(row, name, x))) for x in ("gets", "misses"))])


def markdown(table: Table, text_columns: int) -> str:
    rule = ["---" if i < text_columns else "--:" for i in range(len(table[0]))]
    lines = ([html.escape(text, quote=False).replace("|", "&#124;") for text in line]
             for line in [table[0], rule, *table[1:]])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def figures_table(results: Results, rows: list[Row], names: list[str]) -> str:
    return markdown([["Work", "Unit", *(results.labels.get(name, name) for name in names)],
                     *([row.title, row.unit, *(cell(results, row, name) for name in names)]
                       for row in rows)], 2)


def targets_table(results: Results, rows: list[Row]) -> Table:
    return [["Work", "Target", "Result", "Verdict"],
            *([row.title, *verdict] for row in rows for verdict in verdicts(results, row))]


def behind_table(results: Results, rows: list[Row]) -> str:
    table = [["Work", "Peer", "Its figure, over ours"]]
    for row in rows:
        try:
            label, theirs = results.best_peer(row)
            if theirs < results.value(row):
                table.append([row.title, label, f"{theirs / results.value(row):.2f}"])
        except Unmeasured:
            continue
    return markdown(table, 2)


def barriers_table(results: Results, rows: list[Row]) -> str:
    counted = [(row, results.samples(row, OURS, "barriers")) for row in rows if row.metric == "ns"]
    return markdown([["Work", "`membarrier` calls in 1,000 operations"],
                     *([row.title, f"{statistics.mean(samples):.2g}"]
                       for row, samples in counted if any(samples)),
                     ["Every other hit, cycle, eviction and invalidation row", "0"]], 1)


def disturbance(results: Results) -> str:
    shares = [share for outcomes in results.outcomes.values() for outcome in outcomes.values()
              for share in outcome.samples.get("preempted", [])]
    share = statistics.mean(shares or [0])
    return (f"The machine was busy: {share:.0%} of the time was preempted and left out. "
            "These figures are provisional, and those with two threads are not to be trusted.\n"
            if share > BUSY_SHARE else "")


def machine() -> str:
    cpu = Path("/proc/cpuinfo").read_text(encoding="utf-8")
    model = re.search(r"^model name\s*: (.*)", cpu, re.MULTILINE)
    return (f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores"
            f"{' of a virtual machine' if ' hypervisor' in cpu else ''}, "
            f"Linux {platform.release().split('-')[0]}, {' '.join(platform.libc_ver())}")


def publish(sections: dict[str, str], plots: list[Path], output: Path, manual: Path) -> None:
    """Puts each section between its two marks in the manual's page, and the plots above it."""
    text = manual.read_text(encoding="utf-8")
    for name, section in sections.items():
        head, start, rest = text.partition(f"<!-- {name} -->\n")
        _, end, tail = rest.partition(f"<!-- end of {name} -->")
        if not end:
            raise SystemExit(f"{manual} has no marks for {name}; the results are in {output}")
        text = head + start + section + end + tail
    manual.write_text(text, encoding="utf-8")
    for plot in plots:
        shutil.copy(plot, manual.parent.parent)
