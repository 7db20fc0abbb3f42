"""Runs a job in one worker process for each contender, and interleaves their samples."""

import os
import re
import select
import signal
import subprocess
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional

OURS = "omh"
GUARDED = "omh-guarded"
BASELINE = "baseline"
HARNESS = "none"
EXIT_SKIP = 77


@dataclass(frozen=True)
class Contender:
    name: str
    module: Path
    library: str
    is_peer: bool = True
    settings: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Job:
    """A workload of the worker, and its parameters."""

    workload: str
    parameters: tuple[tuple[str, int], ...]
    only: tuple[str, ...] = ()
    trace: str = ""
    times_start: bool = False
    # Or a make target of another part, and where its output has the percentage or the ratio.
    pattern: str = ""

    @property
    def regions(self) -> int:
        """How many it keeps registered."""
        parameters = dict(self.parameters)
        return parameters.get("max_regions", parameters.get("regions", 1))


PROBE = Job("hit", (("regions", 2),))


@dataclass
class Outcome:
    """One contender's samples of one job, or why it has none."""

    samples: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    state: str = "measured"
    reason: str = ""


class Stopped(Exception):
    def __init__(self, state: str, reason: str):
        super().__init__(reason)
        self.state = state


def find_contenders(build: Path, peers: str, baseline: Optional[str]) -> list[Contender]:
    modules = build / "test/bench/.libs"
    # The worker's bare system calls are what is subtracted, so they must not be patched.
    bare = (("OMH_NO_SURVEY", "worker"), ("OMH_TRUST", "worker"))
    ours = Contender(OURS, modules / "omh.so", f"{build}/.libs/libopal_memhooks.so", False, bare)

    def fetched(path: str) -> str:
        return f"{peers}/{path}" if peers else ""

    return [
        ours,
        Contender(GUARDED, ours.module, ours.library, False, (*bare, ("OMH_STRICT", "1"))),
        *([Contender(BASELINE, ours.module, baseline, False)] if baseline else []),
        Contender("ucx", modules / "ucx.so", fetched("ucx/lib/libucs.so")),
        Contender("ucx-system", modules / "ucx-system.so", "libucs.so"),
        Contender("libfabric", modules / "libfabric.so", fetched("ompi5/lib/libfabric.so.1")),
        Contender("ompi", modules / "ompi.so", fetched("ompi5/lib/libopen-pal.so")),
        Contender("ompi-system", modules / "ompi.so", "libopen-pal.so"),
        Contender(HARNESS, modules / "none.so", "libc.so.6", False),
    ]


class Worker:
    def __init__(self, command: list[str], settings: dict[str, str], budget: float):
        self.budget = budget
        self.errors = tempfile.TemporaryFile()
        try:
            self.process = subprocess.Popen(
                command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                stderr=self.errors, env={**settings, **os.environ}, start_new_session=True)
        except OSError as error:
            raise SystemExit(f"cannot run {command[0]}: {error.strerror}") from error

    def ask(self) -> dict[str, str]:
        assert self.process.stdin
        try:
            self.process.stdin.write(b"\n")
        except BrokenPipeError:
            pass  # read() tells why
        return self.read()

    def read(self) -> dict[str, str]:
        output = self.process.stdout
        assert output
        line = b""
        while not line.endswith(b"\n"):
            if not select.select([output], [], [], self.budget)[0]:
                self.kill()
                raise Stopped("too slow", f"gave up after {self.budget:g} s")
            data = output.read(4096)
            if not data:
                raise self.explain_exit(line)
            line += data
        fields = [text.partition("=") for text in line.decode(errors="replace").split("\t")[:-1]]
        if not fields or not all(equals for _, equals, _ in fields):
            raise Stopped("failed", f"it printed {line!r}")
        return {name: value for name, _, value in fields}

    def explain_exit(self, output: bytes) -> Stopped:
        status = self.process.wait()
        self.errors.seek(0)
        lines = (self.errors.read() or output).decode(errors="replace").splitlines()
        reason = "; ".join(line.removeprefix("worker: ") for line in lines[:3])
        return Stopped("skipped" if status == EXIT_SKIP else "failed",
                       reason or f"exit status {status}")

    def kill(self) -> None:
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def close(self) -> None:
        try:
            self.process.communicate(timeout=self.budget)
        except subprocess.TimeoutExpired:
            self.kill()
        self.errors.close()


def run_make(job: Job) -> Outcome:
    command = [os.environ.get("MAKE", "make"), "-s", *job.workload.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=False,
                          env={**os.environ, "LC_ALL": "C", "MAKEFLAGS": ""})
    found = [match.groupdict() for match in re.finditer(job.pattern, done.stdout)]
    if done.returncode or not found:
        reason = (done.stderr or done.stdout or "it printed nothing").splitlines()[0]
        is_absent = re.search("No rule to make|left out of this build", reason)
        return Outcome(state="skipped" if is_absent else "failed", reason=reason)
    return Outcome({"percent": [max(float(each["percent"]) if "percent" in each
                                    else 100 * (float(each["ratio"]) - 1) for each in found)]})


@dataclass
class Runner:
    build: Path
    contenders: list[Contender]
    microseconds: int
    budget: float
    wrapper: list[str]
    labels: dict[str, str] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)
    too_many: dict[str, int] = field(default_factory=dict)

    def probe(self) -> None:
        """Drops the contenders that are not on this machine."""
        for contender in self.contenders:
            if not contender.library:
                self.absent[contender.name] = "run contrib/fetch-peers and configure --with-peers"
            elif not contender.module.exists():
                self.absent[contender.name] = "configure did not find it"
        self.contenders = [each for each in self.contenders if each.name not in self.absent]
        for name, outcome in self.run(PROBE, 1, 0).items():
            if outcome.state == "skipped":
                self.absent[name] = outcome.reason
        self.contenders = [each for each in self.contenders if each.name not in self.absent]

    def start(self, contender: Contender, job: Job) -> Worker:
        regions = job.regions
        if regions >= self.too_many.get(contender.name, regions + 1):
            raise Stopped("too slow", f"gave up at {self.too_many[contender.name]:,} regions")
        library = contender.library
        if job.workload == "hooks":
            library = library.replace("libucs.so", "libucm.so")
        command = [*(self.wrapper if job != PROBE else []), f"{self.build}/test/bench/worker",
                   library, str(contender.module), job.workload,
                   *(f"{name}={value}" for name, value in job.parameters),
                   *([f"trace={job.trace}"] if job.trace else []),
                   f"microseconds={self.microseconds}"]
        budget = self.budget * max(1, regions / 100_000) * (1 if contender.is_peer else 20)
        # UCX 1.22 pauses for 0.4 s while it patches libc, which only matters where that is timed.
        settings = {} if job.times_start else {"UCX_MEM_BISTRO_GRACE_DURATION": "0us"}
        return Worker(command, {**settings, **dict(contender.settings)},
                      budget + 4 * self.microseconds / 1e6)

    def run(self, job: Job, processes: int, samples: int) -> dict[str, Outcome]:
        entrants = [each for each in self.contenders if not job.only or each.name in job.only
                    or each.name in (BASELINE, GUARDED) and OURS in job.only]
        # The guard hears the bare system calls too, so they are nothing to subtract.
        if job.workload in ("span", "dead", "munmap", "madvise", "replay") or job.regions > 100_000:
            entrants = [each for each in entrants if each.name != GUARDED]
        if job.pattern:
            return {each.name: run_make(job) for each in entrants if each.name == OURS}
        outcomes = {each.name: Outcome() for each in entrants}
        for _ in range(processes):
            workers: dict[str, Worker] = {}
            try:
                for _ in range(1 + samples):
                    for contender in entrants:
                        self.step(contender, job, workers, outcomes[contender.name])
                    # Nobody always follows the same contender.
                    entrants.reverse()
            finally:
                for worker in workers.values():
                    worker.close()
        return outcomes

    def step(self, contender: Contender, job: Job, workers: dict[str, Worker],
             outcome: Outcome) -> None:
        """Sets the contender up, or takes its next sample."""
        name = contender.name
        setting_up = name not in workers
        if outcome.state != "measured":
            return
        try:
            if setting_up:
                workers[name] = self.start(contender, job)
                fields = workers[name].read()
                label = fields.pop("name")
                self.labels.setdefault(name, BASELINE if name == BASELINE else label)
                fields.pop("gets", None)
                fields.pop("misses", None)
            else:
                fields = workers[name].ask()
        except Stopped as stop:
            outcome.samples.clear()
            outcome.state, outcome.reason = stop.state, str(stop)
            if stop.state == "too slow" and not contender.is_peer:
                outcome.state = "failed"
            elif stop.state == "too slow" and setting_up and job.regions >= 100_000:
                self.too_many.setdefault(name, job.regions)
            return
        for metric, value in fields.items():
            outcome.samples[metric].append(float(value))
