"""Replays traces from omh run through every cache, and prices their registrations."""

import csv
import sys
from pathlib import Path
from typing import Iterator, NamedTuple, Optional

import report
from options import create_parser, create_runner
from rows import MIB, number
from runner import HARNESS, Job, Outcome, Runner

# UCX's model of a registration.
FIXED_NS, BYTE_NS = 16_000, 0.06
BUDGET_SECONDS = 60


class Replay(NamedTuple):
    trace: str
    limit_bytes: Optional[int]
    cache: str
    registrations: int
    registered_bytes: int
    peak_bytes: Optional[int]

    def milliseconds(self) -> float:
        return (self.registrations * FIXED_NS + self.registered_bytes * BYTE_NS) / 1e6

    def peak(self) -> str:
        if not self.peak_bytes:
            return ""
        is_over = self.limit_bytes and self.peak_bytes > self.limit_bytes
        return f"{self.peak_bytes / MIB:.2f}{' (over)' if is_over else ''}"


def count(outcome: Outcome, metric: str) -> int:
    return round(outcome.samples[metric][0])


def replay(runner: Runner, trace: Path, limit: Optional[int],
           failures: list[str]) -> Iterator[Replay]:
    name = trace.name.removesuffix(".trace").removesuffix(".0")
    job = Job("replay", (("max_bytes", limit),) if limit else (), trace=str(trace))
    for contender, outcome in runner.run(job, 1, 1).items():
        if outcome.state != "measured":
            print(f"{outcome.state}: {contender} on {trace}: {outcome.reason}")
            if outcome.state == "failed":
                failures.append(contender)
        elif contender != HARNESS:
            yield Replay(name, limit, runner.labels[contender], count(outcome, "misses"),
                         count(outcome, "registered_bytes"), count(outcome, "peak_bytes"))
        else:
            yield Replay(name, limit, "Belady's rule", count(outcome, "best_registrations"),
                         count(outcome, "best_bytes"), None)
            if not limit:
                yield Replay(name, limit, "No cache", count(outcome, "gets"),
                             count(outcome, "asked_bytes"), None)


def tabulate(replays: list[Replay]) -> str:
    """A line for each trace, limit and measure; a column for each cache."""
    caches = list(dict.fromkeys(each.cache for each in replays))
    table = [["Trace", "Limit", "Measure", *caches]]
    for trace, limit in dict.fromkeys((each.trace, each.limit_bytes) for each in replays):
        cells = {each.cache: [f"{each.registrations:,}", each.peak(), number(each.milliseconds())]
                 for each in replays if (each.trace, each.limit_bytes) == (trace, limit)}
        for i, measure in enumerate(["registrations", "peak pinned, MiB", "modelled time, ms"]):
            head = ["", ""] if i else [trace, f"{limit / MIB:.2f} MiB" if limit else "none"]
            table.append([*head, measure, *(cells[x][i] if x in cells else "" for x in caches)])
    return report.markdown(table, 3)


def main() -> int:
    parser = create_parser(__doc__)
    parser.add_argument("traces", nargs="+", type=Path, metavar="TRACE")
    arguments = parser.parse_intermixed_args()
    runner = create_runner(arguments, BUDGET_SECONDS, 1)
    replays: list[Replay] = []
    failures: list[str] = []
    for trace in arguments.traces:
        unlimited = list(replay(runner, trace, None, failures))
        replays += unlimited
        peaks = [each.peak_bytes for each in unlimited if each.peak_bytes]
        # Of the most frugal cache's peak, so that all of them must evict.
        for share in (3 / 4, 1 / 2) if peaks else ():
            replays += replay(runner, trace, round(share * min(peaks)), failures)

    table = tabulate(replays)
    print(table, end="")
    (arguments.output / "replay.md").write_text(table, encoding="utf-8")
    with (arguments.output / "replay.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([[*Replay._fields, "modelled_ms"],
                                    *([*each, f"{each.milliseconds():.3f}"] for each in replays)])
    if arguments.manual and not failures:
        report.publish({"replay": table}, [], arguments.output, arguments.manual)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
