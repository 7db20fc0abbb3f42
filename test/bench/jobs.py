"""Runs whole MPI jobs stock, under omh protect, and with --keep-memory."""

import argparse
import hashlib
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple, Optional

import plots
import report
from options import positive
from runner import EXIT_SKIP

JOBS = {"steady": "C, 40 MiB buffers for each step", "drift": "C, buffers that drift in size",
        "mpi4py": "mpi4py exchange loop", "espresso": "Quantum ESPRESSO", "lammps": "LAMMPS",
        "hpcc": "HPCC", "petsc": "PETSc on MPICH"}
STOCK, PROTECTED, KEPT = "stock", "omh protect", "omh protect --keep-memory"
TUNABLES = f"GLIBC_TUNABLES=glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold={1 << 40}"
WAYS: dict[str, list[str]] = {
    STOCK: [], "stock again": [], "stock, plain tunables": [TUNABLES],
    PROTECTED: PROTECTED.split(), KEPT: KEPT.split()}
SCRIPT = str(Path(__file__).resolve().parent.parent / "jobs/job")


class Run(NamedTuple):
    seconds: float
    wall_seconds: float
    faults: int
    peak_mib: float
    registrations: Optional[int]
    advised_percent: Optional[int]
    digest: str


Runs = dict[str, list[Run]]  # by way


def run(job: str, way: str, folder: str) -> Run:
    with tempfile.TemporaryFile() as results, tempfile.TemporaryFile() as errors:
        start = time.monotonic()
        process = subprocess.Popen([SCRIPT, "run", job, *WAYS[way]], cwd=folder,
                                   stdin=subprocess.DEVNULL, stdout=results, stderr=errors)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        wall_seconds = time.monotonic() - start
        results.seek(0)
        errors.seek(0)
        digest, said = hashlib.sha256(results.read()), errors.read().decode(errors="replace")
    if process.returncode:
        sys.exit(f"{job} failed, run as {way}:\n{said}")
    counts = [int(count) for count in re.findall(r"meter: (\d+) registrations", said)]
    advice = re.search(r"about (\d+)%.*--keep-memory", said)
    return Run(usage.ru_utime + usage.ru_stime, wall_seconds, usage.ru_minflt,
               usage.ru_maxrss / 1024, sum(counts) if counts else None,
               int(advice[1]) if advice else None, digest.hexdigest()[:8])


def measure(job: str, rounds: int) -> Optional[Runs]:
    runs: Runs = {way: [] for way in WAYS}
    with tempfile.TemporaryDirectory() as folder:
        print(f"{job}: {JOBS[job]}", flush=True)
        status = subprocess.run([SCRIPT, "prepare", job], cwd=folder, check=False).returncode
        if status == EXIT_SKIP:
            return None
        if status:
            sys.exit(f"cannot prepare {job}")
        for seed in range(rounds):
            for way in random.Random(seed).sample(list(WAYS), len(WAYS)):
                runs[way].append(run(job, way, folder))
    return runs


def median(runs: list[Run], field: str) -> float:
    return float(statistics.median(getattr(each, field) or 0 for each in runs))


def ratio(runs: Runs, way: str, field: str) -> float:
    return median(runs[way], field) / median(runs[STOCK], field)


def figures_table(results: dict[str, Runs]) -> str:
    def cell(runs: Runs, way: str, field: str, form: str) -> str:
        if not median(runs[STOCK], field):
            return ""
        return f"{median(runs[way], field):{form}} ({ratio(runs, way, field):.2f})"

    def spread(runs: list[Run]) -> str:
        times = [each.seconds for each in runs]
        return f"{min(times):.2f} to {max(times):.2f}"

    return report.markdown([
        ["Job", "Run as", "Processor time, s", "Its range", "Wall time, s", "Page faults",
         "Registrations", "Peak, MiB", "Digest"],
        *([JOBS[job] if way == STOCK else "", way, cell(runs, way, "seconds", ".2f"),
           spread(runs[way]), cell(runs, way, "wall_seconds", ".2f"),
           cell(runs, way, "faults", ",.0f"), cell(runs, way, "registrations", ",.0f"),
           cell(runs, way, "peak_mib", ".0f"),
           " ".join(sorted({each.digest for each in runs[way]}))]
          for job, runs in results.items() for way in WAYS)], 2)


def advice_table(results: dict[str, Runs]) -> str:
    def line(runs: Runs) -> list[str]:
        advised = [each for each in runs[PROTECTED] if each.advised_percent]
        gain = 1 - median(runs[KEPT], "seconds") / median(runs[PROTECTED], "seconds")
        return [f"{len(advised)} of {len(runs[PROTECTED])}",
                f"{median(advised, 'advised_percent'):.0f}%" if advised else "", f"{gain:.0%}"]

    return report.markdown([["Job", "Runs that advised it", "Estimate", "Measured saving"],
                            *([JOBS[job], *line(runs)] for job, runs in results.items())], 1)


def draw(path: Path, results: dict[str, Runs]) -> None:
    plots.draw_panels(path, "Whole jobs, against stock; shorter is better", [
        plots.Panel(f"{JOBS[job]}: {title}", [
            plots.Bar(way, way.startswith("omh"), f"{ratio(runs, way, field):.2f}",
                      [getattr(each, field) / median(runs[STOCK], field) for each in runs[way]])
            for way in WAYS])
        for job, runs in results.items() if job not in ("hpcc", "petsc")
        for field, title in (("seconds", "time"), ("peak_mib", "peak"))])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Run it by make bench-jobs.")
    add = parser.add_argument
    add("jobs", nargs="*", metavar="JOB", help=f"of {', '.join(JOBS)} (all)")
    add("--rounds", type=positive, default=3, help="of each job in each way (3)")
    add("--output", type=Path, default=Path("bench-results"), metavar="FOLDER",
        help="for the Markdown and the plot (bench-results)")
    add("--manual", type=Path, metavar="PAGE", help="refresh the tables and plot of this page")
    arguments = parser.parse_intermixed_args()
    for unknown in set(arguments.jobs) - set(JOBS):
        parser.error(f"no job is named {unknown}")
    arguments.output.mkdir(parents=True, exist_ok=True)

    results = {job: runs for job in arguments.jobs or JOBS
               if (runs := measure(job, arguments.rounds))}
    if not results:
        return EXIT_SKIP
    sections = {"machine": f"Measured on {report.machine()}. "
                           f"Medians of {arguments.rounds} rounds.\n",
                "figures": figures_table(results), "advice": advice_table(results)}
    print("", *sections.values(), sep="\n")
    (arguments.output / "jobs.md").write_text("\n".join(sections.values()), encoding="utf-8")
    plot = arguments.output / "performance-jobs.svg"
    try:
        draw(plot, results)
    except ImportError as error:
        if arguments.manual:
            sys.exit(f"the manual's plot needs matplotlib: {error}")
        print(f"SKIP: the plot: {error}")
    for job, runs in results.items():
        if len({each.digest for way in runs.values() for each in way}) > 1:
            sys.exit(f"FAILED: the results of {job} differ between runs")
    if arguments.manual:
        report.publish(sections, [plot], arguments.output, arguments.manual)
    return 0


if __name__ == "__main__":
    sys.exit(main())
