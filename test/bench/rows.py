"""What is measured, and the target that each row is judged by."""

import statistics
from dataclasses import dataclass, field
from typing import Callable, Optional

from runner import BASELINE, HARNESS, OURS, Job, Outcome

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.1f}"


class Unmeasured(Exception):
    """A target needs a figure that this run lacks."""


@dataclass(frozen=True)
class Target:
    text: str
    judge: Callable[["Results", "Row"], tuple[str, bool]]
    needs: tuple["Row", ...] = ()


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    job: Job
    targets: tuple[Target, ...] = ()
    metric: str = "ns"
    unit: str = "ns"


@dataclass
class Results:
    labels: dict[str, str]
    peers: list[str]
    statistic: Callable[[list[float]], float] = statistics.median
    outcomes: dict[Job, dict[str, Outcome]] = field(default_factory=dict)

    def samples(self, row: Row, name: str, metric: str = "") -> list[float]:
        outcome = self.outcomes.get(row.job, {}).get(name)
        return outcome.samples.get(metric or row.metric, []) if outcome else []

    def value(self, row: Row, name: str = OURS, metric: str = "") -> float:
        samples = self.samples(row, name, metric)
        if not samples:
            raise Unmeasured(f"no figure for {name}")
        return self.statistic(samples)

    def best_peer(self, row: Row, among: tuple[str, ...] = ()) -> tuple[str, float]:
        figures = [(self.value(row, name), self.labels[name]) for name in among or self.peers
                   if self.samples(row, name)]
        if not figures:
            raise Unmeasured(f"no figure for {' or '.join(among) or 'any peer'}")
        value, label = min(figures)
        return label, value


def faster(factor: float = 1, than: tuple[str, ...] = (), whom: str = "") -> Target:
    def judge(results: Results, row: Row) -> tuple[str, bool]:
        label, theirs = results.best_peer(row, than)
        ratio = theirs / results.value(row)
        return f"{ratio:.2f}x {label}", ratio > factor

    if factor == 1:
        return Target(f"faster than {whom or 'every peer'}", judge)
    return Target(f"{factor:g}x {whom or 'the fastest peer'}", judge)


def within(factor: float, whom: str, metric: str = "", other: Optional[Row] = None) -> Target:
    def judge(results: Results, row: Row) -> tuple[str, bool]:
        ratio = results.value(row) / results.value(other or row, OURS, metric)
        return f"{ratio:.2f}x", ratio <= factor

    return Target(f"within {factor:g}x of {whom}", judge, (other,) if other else ())


def no_slower(row: Row) -> Target:
    """Than the baseline, to within the noise of that kind of row."""
    factor = 1.03 if "hit" in row.name.split("-")[:2] else 1.1

    def judge(results: Results, row: Row) -> tuple[str, bool]:
        ratio = results.value(row) / results.value(row, BASELINE)
        return f"{ratio:.2f}x", ratio <= factor

    return Target(f"within {factor:g}x of the baseline", judge)


def at_most(limit: float, unit: str) -> Target:
    def judge(results: Results, row: Row) -> tuple[str, bool]:
        return f"{number(results.value(row))} {unit}", results.value(row) <= limit

    return Target(f"at most {limit:,g} {unit}", judge)


def judge_added(results: Results, row: Row) -> tuple[str, bool]:
    added = results.value(row)
    share = added / results.value(row, OURS, "bare_ns")
    return f"{added:.0f} ns, {share:.1%}", added <= 30 or share <= 0.03


def judge_least_added(results: Results, row: Row) -> tuple[str, bool]:
    label, theirs = results.best_peer(row)
    ours = results.value(row)
    return f"{ours:.0f} ns; {label} adds {theirs:.0f}", ours < theirs


def grows_by_cache_misses(smaller: Row) -> Target:
    def judge(results: Results, row: Row) -> tuple[str, bool]:
        misses = (results.value(row) - results.value(smaller)) / results.value(CHASE, HARNESS)
        return f"{misses:+.2f} loads", misses <= 2

    return Target("at most 2 loads from memory more than at 100,000", judge, (smaller, CHASE))


def job(workload: str, only: tuple[str, ...] = (), **parameters: int) -> Job:
    return Job(workload, tuple(sorted(parameters.items())), only)


def scaling(layout: str, stride: int, *memory_targets: Target) -> list[Row]:
    rows = []
    for kind, title, metric, unit in [("hit", "Hit", "ns", "ns"),
                                      ("fill", "First registration", "fill_ns", "ns"),
                                      ("first", "First hit", "first_hit_ns", "ns"),
                                      ("memory", "Memory a region", "region_bytes", "bytes")]:
        smaller = Row(f"scale-{kind}-{layout}-100k", f"{title}, 100,000 {layout}",
                      job("hit", regions=100_000, stride=stride),
                      (faster(),) if kind in ("fill", "first") else (), metric, unit)
        targets = ((*memory_targets, within(1.1, "that at 100,000", other=smaller))
                   if kind == "memory" else (grows_by_cache_misses(smaller),))
        rows += [smaller, Row(f"scale-{kind}-{layout}-1m", f"{title}, 1,000,000 {layout}",
                              job("hit", regions=1_000_000, stride=stride), targets, metric, unit)]
    return rows


ADDED = (Target("at most 30 ns or 3% added", judge_added),
         Target("less than every peer adds", judge_least_added))
OWN_SINGLE_THREAD = within(1.2, "one thread", "alone_ns")
UCX = ("ucx", "ucx-system")
HOOKS = Job("hooks", (), (OURS, *UCX), times_start=True)
START = Job("hit", (), times_start=True)
LATENCY = job("latency", threads=2)
CYCLE = {"regions": 100, "length": 64 * KIB}
RING = job("ring", threads=128, length=64 * KIB)
ONE_PAGE = Row("span-page", "Register and invalidate one page", job("span"), (faster(),))
CHASE = Row("scale-load", "One dependent load from 256 MiB of memory",
            job("chase", (HARNESS,), length=256 * MIB))

ROWS = [
    Row("hit-1", "Hit, 1 region", job("hit"), (faster(2.5),)),
    Row("hit-1k", "Hit, 1,000 regions", job("hit", regions=1000), (faster(2.5),)),
    Row("hit-100k", "Hit, 100,000 regions", job("hit", regions=100_000), (faster(5),)),
    Row("hit-large", "Hit, 1,000 regions of 1 MiB", job("hit", regions=1000, length=MIB)),
    Row("hit-key", "Hit and read the key, 1 region", job("key"), (faster(2),)),
    Row("hit-shared", "Hit, 2 threads on one region", job("pair", threads=2),
        (faster(10), OWN_SINGLE_THREAD)),
    Row("hit-own", "Hit, 2 threads on a region each", job("pair", threads=2, regions=2),
        (faster(10), OWN_SINGLE_THREAD)),
    Row("hit-held", "Hit, 1,024 references out", job("held", regions=1024), (faster(1.5),)),
    Row("hit-handoff", "Hit, put in another thread", job("handoff", threads=2, regions=1000),
        (faster(),)),
    Row("latency-quiet", "p99 of 16 hits, quiet", LATENCY, metric="quiet_ns"),
    Row("latency-stalled", "p99 of 16 hits, beside a 10 ms registration", LATENCY,
        (within(2, "the quiet p99", "quiet_ns"),)),
    Row("cycle-total", "Cycle: map, miss, put, unmap, deregister", job("cycle", (), **CYCLE),
        metric="total_ns"),
    Row("cycle-alone", "Cycle, less the kernel", job("cycle", (), **CYCLE), (faster(),)),
    Row("cycle-computing", "Cycle, less the kernel, beside a computing thread",
        job("cycle-computing", (), threads=2, **CYCLE), (faster(),)),
    Row("cycle-hitting", "Cycle, less the kernel, beside a hitting thread",
        job("cycle-hitting", (), threads=2, **CYCLE), (faster(),)),
    Row("ring-time", "Cycle and a hit, 128 threads in turn", RING),
    Row("ring-barriers", "membarrier calls, 128 threads in turn", RING,
        (at_most(100, "in 1,000 frees"),), "barriers", "in 1,000 frees"),
    Row("evict", "Steady eviction at 1,024 regions",
        job("evict", regions=128 * 1024, max_regions=1024), (faster(),)),
    Row("munmap", "Added to munmap of unregistered memory", job("munmap", regions=100), ADDED),
    Row("madvise", "Added to madvise of unregistered memory", job("madvise", regions=100), ADDED),
    ONE_PAGE,
    Row("span-16g", "Register and invalidate 16 GiB", job("span", length=16 * GIB),
        (faster(),)),
    Row("span-dead", "Added to a release over 131,072 invalid regions",
        job("dead", (OURS,), regions=128 * 1024), (at_most(2000, "ns"),)),
    Row("init-hooks", "Set the hooks up, with libucm alone for UCX", HOOKS,
        (at_most(2000, "µs"), faster(1, UCX, "UCX")), "init_us", "µs"),
    Row("init-load", "Load, initialise and create a cache", START, (faster(1, UCX, "UCX"),),
        "load_init_us", "µs"),
    Row("init-memory", "Private memory, idle with one region", START, (at_most(256, "KiB"),),
        "idle_kib", "KiB"),
    Row("main-job", "omh-transfer with reused buffers, over registering by hand",
        Job("run ARGS=--reuse", (), pattern=r"Time, this cache / .*: (?P<ratio>[\d.]+)"),
        (at_most(3, "%"),), "percent", "%"),
    Row("malloc", "Added by ptmalloc to a small malloc and free, worst case",
        Job("bench-malloc", (), pattern=r"\d +(?P<percent>[+-][\d.]+)%  "),
        (at_most(10, "%"),), "percent", "%"),
    CHASE,
    *scaling("adjacent", 4 * KIB, at_most(106, "bytes")),
    *scaling("scattered", MIB),
]
