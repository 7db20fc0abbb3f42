"""bench.py LIBS [RECORDS]: what the preload costs a process that is no rank, and how omh summary scales."""
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 1000


def start_cost(libs: Path) -> None:
    """Alternates the two, so that a change of load falls on both."""
    loaded = {"LD_PRELOAD": str(libs / "libopal_memhooks_protect.so")}
    walls: list[list[float]] = [[], []]
    for _ in range(ROUNDS):
        for times, environment in zip(walls, ({}, loaded)):
            began = time.perf_counter()
            os.waitpid(os.posix_spawn("/bin/true", ["true"], environment), 0)
            times.append(1000 * (time.perf_counter() - began))
    stock, ours = map(statistics.median, walls)
    print(f"/bin/true: {stock:.3f} ms, with the preload {ours:.3f} ms: {ours - stock:.3f} ms more (at most 1)")


def summary_cost(libs: Path, folder: Path, count: int) -> None:
    began = time.perf_counter()
    with subprocess.Popen(
        [libs / "omh", "summary", folder],
        env={"LD_LIBRARY_PATH": str(libs)},
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as omh:
        assert omh.stdout and omh.stdout.read().startswith(b"%d records" % count)
        used = os.wait4(omh.pid, 0)[2]
    print(
        f"omh summary of {count} records: {time.perf_counter() - began:.1f} s, "
        f"{used.ru_utime + used.ru_stime:.1f} s of processor time, at most {used.ru_maxrss / 1024:.0f} MiB"
    )


def main() -> None:
    libs, most = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 100_000
    stored = (Path(__file__).parent / "record-1.json").read_text()
    start_cost(libs)
    with tempfile.TemporaryDirectory() as folder:
        for i in range(most):
            text = stored.replace("lmp", f"program{i % 5000}").replace("4711", str(i))
            Path(folder, f"{i}.json").write_text(text if i % 3 else text.replace('"protected"', '"unprotected"'))
            if i + 1 in (most // 10, most):
                summary_cost(libs, Path(folder), i + 1)


main()
