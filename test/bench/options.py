"""The command line that the benchmark and the replay share."""

import argparse
import os
import shlex
import sys
from pathlib import Path

from runner import BASELINE, EXIT_SKIP, OURS, Runner, find_contenders


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def create_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, epilog="Run it in the build folder.")
    add = parser.add_argument
    add("-c", "--contenders", metavar="A,B",
        help="of omh, omh-guarded, ucx, ucx-system, libfabric, ompi, ompi-system and none")
    add("--baseline", metavar="LIBRARY",
        help="also run this other build of libopal_memhooks.so, and judge ours by it")
    add("--wrap", type=shlex.split, default=[], metavar="COMMAND",
        help="run the workers under it, such as 'perf record -q'")
    add("--output", type=Path, default=Path("bench-results"), metavar="FOLDER",
        help="for the CSV, Markdown and plots (bench-results)")
    add("--manual", type=Path, metavar="PAGE", help="refresh the tables and plots of this page")
    return parser


def create_runner(arguments: argparse.Namespace, budget: int, microseconds: int) -> Runner:
    contenders = find_contenders(Path.cwd(), os.environ.get("PEERS", ""), arguments.baseline)
    if not Path("test/bench/worker").exists():
        sys.exit("test/bench/worker is not here: run make bench in the build folder")
    if arguments.contenders:
        names = {*arguments.contenders.split(","), *([BASELINE] if arguments.baseline else [])}
        for unknown in names - {each.name for each in contenders}:
            sys.exit(f"no contender is named {unknown}: --help names them")
        contenders = [each for each in contenders if each.name in names]
    try:
        arguments.output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        sys.exit(f"cannot make the folder for the results: {error}")
    runner = Runner(Path.cwd(), contenders, microseconds, budget, arguments.wrap)
    runner.probe()
    for name, reason in runner.absent.items():
        print(f"SKIP: {name}: {reason}")
    if OURS in runner.absent:
        sys.exit(EXIT_SKIP)
    return runner
