"""Measures this library's registration cache beside those of UCX, libfabric and Open MPI."""

import argparse
import fnmatch
import sys
from pathlib import Path

import plots
import report
from options import create_parser, create_runner, positive
from rows import ROWS, Results, Row
from runner import Runner

PLOTS = {
    "hits": ("A get and a put that hit; shorter is better",
             ["hit-1", "hit-1k", "hit-100k", "hit-shared"]),
    "misses": ("Misses and releases; shorter is better",
               ["cycle-alone", "cycle-hitting", "evict", "span-16g", "munmap", "madvise"]),
    "scale": ("A million regions; shorter is better", ["scale-*-1m"]),
}


def parse_arguments() -> argparse.Namespace:
    parser = create_parser(__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="a row, a group such as hit, or a shell pattern")
    add("--list", action="store_true", help="list the rows")
    add("--processes", type=positive, default=3, help="for each row and contender (3)")
    add("--samples", type=positive, default=7, help="from each process (7)")
    add("--microseconds", type=positive, default=10_000, help="of each sample (10000)")
    add("--budget", type=positive, default=4, metavar="SECONDS",
        help="give up on a peer that needs longer for a sample, or for each 100,000 regions (4)")
    add("--least", action="store_true", help="judge minima, not medians: for a busy machine")
    arguments = parser.parse_intermixed_args()
    if arguments.manual and (arguments.rows or arguments.contenders or arguments.least):
        parser.error("--manual takes the medians of every row and contender")
    return arguments


def select_rows(rows: list[Row], patterns: list[str]) -> list[Row]:
    """Those that match, and those that their targets need."""
    chosen: set[Row] = set()
    for pattern in patterns or ["*"]:
        found = [row for row in rows if fnmatch.fnmatch(row.name, pattern)
                 or row.name.startswith(f"{pattern}-")]
        if not found:
            sys.exit(f"no row is named {pattern}: --list names them")
        chosen.update(found, *(target.needs for row in found for target in row.targets))
    return [row for row in rows if row in chosen]


def measure(runner: Runner, results: Results, rows: list[Row], processes: int,
            samples: int) -> None:
    for row in rows:
        if row.job not in results.outcomes:
            # A process starts only once.
            results.outcomes[row.job] = (runner.run(row.job, 3 * processes, 0)
                                         if row.job.times_start
                                         else runner.run(row.job, processes, samples))
        report.print_row(results, row)
        sys.stdout.flush()


def draw_plots(output: Path, results: Results, rows: list[Row]) -> list[Path]:
    paths = []
    for name, (title, patterns) in PLOTS.items():
        shown = [row for row in rows if any(fnmatch.fnmatch(row.name, x) for x in patterns)]
        if len(shown) >= plots.COLUMNS:
            paths.append(output / f"performance-{name}.svg")
            plots.draw(paths[-1], title, results, shown)
    return paths


def main() -> int:
    arguments = parse_arguments()
    rows = select_rows(ROWS, arguments.rows)
    if arguments.list:
        print("\n".join(f"{row.name:30}{row.title}" for row in rows))
        return 0
    output: Path = arguments.output
    runner = create_runner(arguments, arguments.budget, arguments.microseconds)
    results = Results(runner.labels, [each.name for each in runner.contenders if each.is_peer])
    if arguments.least:
        results.statistic = min
    measure(runner, results, rows, arguments.processes, arguments.samples)

    names = [each.name for each in runner.contenders]
    targets = report.targets_table(results, rows)
    shown = [row for row in rows if row.name != "malloc"]  # its figure has a page of its own
    sections = {"machine": f"Measured on {report.machine()}.\n{report.disturbance(results)}",
                "behind": report.behind_table(results, shown),
                "figures": report.figures_table(results, shown, names),
                "barriers": report.barriers_table(results, rows)}
    report.write_csv(output / "bench.csv", results, rows)
    (output / "bench.md").write_text("\n".join(sections.values()), encoding="utf-8")
    try:
        drawn = draw_plots(output, results, rows)
    except ImportError as error:
        if arguments.manual:
            sys.exit(f"the manual's plots need matplotlib: {error}")
        print(f"SKIP: plots: {error}")

    failed = [f"FAILED: {name} in {job.workload}: {outcome.reason}"
              for job, outcomes in results.outcomes.items()
              for name, outcome in outcomes.items() if outcome.state == "failed"]
    missed = [f"MISSED: {work}: {target}: {result}"
              for work, target, result, verdict in targets if verdict == "MISSED"]
    print("", *missed, *failed, sep="\n")
    print(f"{report.disturbance(results)}"
          f"{sum(line[3] == 'met' for line in targets)} of {len(targets) - 1} targets met, "
          f"{len(missed)} missed. The results are in {output}.")
    if arguments.manual and not failed:
        report.publish(sections, drawn, output, arguments.manual)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
