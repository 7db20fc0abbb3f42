"""omh info and omh report, as a user runs them. Run from a scratch folder."""
import gzip
import json
import os
import pty
import random
import re
import subprocess
import unittest
from pathlib import Path
from typing import Any, Iterable

OMH = os.environ["top_builddir"] + "/omh"
SAMPLE = (Path(__file__).parent / "version1.trace").read_bytes()
HEAD = b"opal_memhooks trace 1\n"
Event = tuple[str, int, int]  # kind, first page, last page


def omh(*arguments: str, data: bytes = b"", **environment: str) -> "subprocess.CompletedProcess[bytes]":
    return subprocess.run([OMH, *arguments], input=data, capture_output=True, timeout=300,
                          env={**os.environ, **environment})


def report(data: bytes, *options: str) -> Any:
    result = omh("report", "--json", *options, "-", data=data)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def trace(events: Iterable[Event]) -> bytes:
    return HEAD + "".join(
        f"{kind} => [{first << 12:#x}, {last << 12 | 4095:#x}], "
        f"# size:{(last - first + 1) << 12}, ns:{i * 1000}\n"
        for i, (kind, first, last) in enumerate(events)).encode() + b"end => # ns:1\n"


def churn(seed: int, count: int, pages: int, longest: int) -> Iterable[Event]:
    rng = random.Random(seed)
    for _ in range(count):
        first = rng.randrange(pages)
        yield "release" if rng.random() < 0.1 else "buffer", first, first + rng.randrange(longest)


class Info(unittest.TestCase):
    def test_help_version_and_usage_errors(self) -> None:
        self.assertRegex(omh("--version").stdout, rb"^omh \(opal_memhooks\) \d+\.\d+")
        for command in [], ["info"], ["run"], ["report"]:
            self.assertTrue(omh(*command, "--help").stdout.startswith(b"Usage: "))
        for bad in ([], ["inf"], ["--jsno"], ["info", "x"], ["info", "-x"], ["report"],
                    ["report", "--min-size"], ["report", "--min-size", "-1", "-"],
                    ["report", "--min-size", "8Q", "-"], ["report", "--base-us", "nan", "-"],
                    ["report", "--byte-ns", "0,06", "-"], ["report", "--json", "--html=-", "-"]):
            result = omh(*bad)
            self.assertEqual((result.returncode, result.stdout), (2, b""), bad)
            self.assertIn(b"--help", result.stderr)

    def test_settings_show_their_source_and_the_trace_is_left_alone(self) -> None:
        Path("kept").write_bytes(SAMPLE)
        info = json.loads(omh("info", "--json", OMH_MEMORY="none", OMH_TRACE="kept").stdout)
        settings = {s["name"]: (s["value"], s["source"]) for s in info["settings"]}
        self.assertEqual(settings["OMH_TRACE"], ("kept", "environment"))
        self.assertEqual(settings["OMH_MEMORY"], ("none", "environment"))
        self.assertEqual(settings["OMH_STRICT"][1], "default")
        self.assertFalse(info["caching"])
        text = omh("info", OMH_MEMORY="none").stdout.decode()
        for component in info["components"]:
            self.assertFalse(component["active"])
            self.assertRegex(text, f"{component['name']} .* off: {re.escape(component['reason'])}")
        self.assertEqual(Path("kept").read_bytes(), SAMPLE)

    def test_a_bad_setting_is_named(self) -> None:
        result = omh("info", OMH_MAX_BYTES="lots")
        self.assertEqual(result.returncode, 1)
        self.assertIn(b"OMH_MAX_BYTES", result.stderr)


class Report(unittest.TestCase):
    def test_version_1_gives_the_figures_worked_out_from_it(self) -> None:
        document = report(SAMPLE)
        job, (process,) = document["job"], document["processes"]
        # Requests of 5, 256, 128, 5, 256, 2 and 1 pages; the third, fourth and last hit.
        self.assertEqual((job["requests"], job["hits"]), (7, 3))
        self.assertAlmostEqual(job["uncached_seconds"], 7 * 16e-6 + 653 * 4096 * 0.06e-9, 12)
        self.assertAlmostEqual(job["saved_seconds"], 3 * 16e-6 + 134 * 4096 * 0.06e-9, 12)
        self.assertEqual((job["peak_bytes"], job["cache_bytes"]), (263 * 4096, 2 << 20))
        self.assertEqual(document["answer"], "A cache of 2 MiB would save 80.9 us in this "
                         "process, which is 8.1% of the traced time.")
        wanted = {"program": "my solver", "host": "node7", "rank": 3, "pid": 4242, "events": 16,
                  "dropped": 2, "small_buffers": 1, "complete": True, "seconds": 0.001,
                  "recorded": {"hits": 1, "misses": 1, "invalidations": 1, "evictions": 1,
                               "peak_bytes": 8192},
                  "repeats": [{"address": "0x7f0000000000", "bytes": 1 << 20, "registrations": 2,
                               "after_release": 1, "after_growth": 0}]}
        self.assertEqual({key: process[key] for key in wanted}, wanted)
        self.assertIn(document["answer"].encode(), omh("report", "-", data=SAMPLE).stdout)

    def test_options_change_the_model(self) -> None:
        for size in "64K", "64 KiB", "64kb", "65536":
            self.assertEqual(report(SAMPLE, "--min-size", size)["job"]["requests"], 5)
        job = report(SAMPLE, "--base-us", "1", "--byte-ns", "0")["job"]
        self.assertAlmostEqual(job["saved_seconds"], 3e-6, 12)

    def test_each_unusual_answer_is_explained(self) -> None:
        blind = b"release => [0x0, 0xfffffffffffffffe], # size:18446744073709551615, flags:0x10\n"
        for data, words in ((trace([]), "no communication"),
                            (trace([("buffer", 1, 9)] * 3), "more than the traced time of 2 us."),
                            (trace([("buffer", 1, 1)]), "under 8 KiB"),
                            (trace([("buffer", 1, 9), ("release", 9, 9)] * 3), "seldom used twice"),
                            (trace([("buffer", 1, 9)] * 3).replace(HEAD, HEAD + blind), "not seen")):
            self.assertIn(words, report(data)["answer"])

    def test_many_ranks_are_found_averaged_and_the_busiest_charted(self) -> None:
        os.mkdir("ranks")
        os.chdir("ranks")
        self.addCleanup(os.chdir, "..")
        for rank in range(21):  # rank 0 is idle
            Path(f"omh-a.{rank}.trace").write_bytes(trace([("buffer", 0, 3)] * rank))
        job = json.loads(omh("report", "--json", "--byte-ns=0", "--html").stdout)["job"]
        self.assertEqual((job["requests"], job["hits"], job["cache_bytes"]), (210, 190, 16384))
        self.assertAlmostEqual(job["saved_seconds"], 9.5 * 16e-6, 12)
        charted = [p["requests"] for p in embedded(Path("omh-report.html").read_text())["processes"]
                   if "charts" in p]
        self.assertEqual(sorted(charted), list(range(5, 21)))

    def test_names_stay_text(self) -> None:
        name = os.fsdecode(b"<!--<script>\x1b[2J\xff\"\\.trace")
        Path(name).write_bytes(SAMPLE.replace(b"my%20solver", b"<%2fscript>%ed%a0%80%c3%a9%0a"))
        result = omh("report", "--json", "--html", "page.html", name)
        page = Path("page.html").read_text("ascii")
        for document in json.loads(result.stdout), embedded(page):
            self.assertEqual(document["processes"][0]["program"], "</script>\ufffd\ufffd\ufffdé\n")
            self.assertEqual(document["processes"][0]["file"], '<!--<script>\x1b[2J\ufffd"\\.trace')
        self.assertEqual((page.count("</script"), page.count("<!--")), (2, 0))
        self.assertNotIn(b"\x1b", result.stderr + omh("report", name).stdout)

    def test_a_page_that_cannot_be_written_fails_and_no_trace_is_lost(self) -> None:
        Path("t").write_bytes(SAMPLE)
        for page, status in ("/dev/full", 1), ("missing/page", 1), ("t", 2):
            self.assertEqual(omh("report", f"--html={page}", "t").returncode, status)
        self.assertEqual(Path("t").read_bytes(), SAMPLE)

    def test_progress_shows_only_at_a_terminal(self) -> None:
        Path("long").write_bytes(trace([("buffer", 0, 3)] * 20000))
        self.assertEqual(omh("report", "long").stderr, b"")
        ours, theirs = pty.openpty()
        subprocess.run([OMH, "report", "long"], stdout=subprocess.DEVNULL, stderr=theirs, check=True)
        self.assertIn(b"omh: read ", os.read(ours, 4096))

    def test_memory_and_page_do_not_grow_with_the_events(self) -> None:
        Path("big").write_bytes(trace(event for i in range(200000) for event in
                                      (("buffer", 4 * i, 4 * i + 3), ("release", 4 * i, 4 * i))))
        # A list of the regions alone would need more than this.
        subprocess.run(["sh", "-c", 'ulimit -d 12000 && exec "$@"', "sh", OMH, "report",
                        "--html=big.html", "big"], check=True, stdout=subprocess.DEVNULL)
        page = Path("big.html").read_text()
        self.assertLess(len(page), 300000)
        (process,) = embedded(page)["processes"]
        self.assertEqual(process["regions"]["released"], 200000)
        self.assertEqual(sum(column[1] for column in process["charts"]["timeline"]["bins"]), 200000)


class BadInput(unittest.TestCase):
    def test_how_a_file_was_saved_changes_nothing(self) -> None:
        wanted = report(SAMPLE)
        for data in (SAMPLE.replace(b"\n", b"\r\n"), SAMPLE.replace(b"\n", b"\r"),
                     b"\xef\xbb\xbf" + SAMPLE, b"\n \n" + SAMPLE.replace(b"\n", b" \t\n\n  "),
                     SAMPLE.rstrip(), SAMPLE + b"# a note\n", SAMPLE + b"\0" * 9000,
                     SAMPLE.replace(b", ns:", b", later:x y, ns:")):
            self.assertEqual(report(data), wanted, data[:60])

    def test_a_cut_anywhere_is_read_up_to_the_cut(self) -> None:
        start = SAMPLE.index(b"release =>")
        for cut in range(start, SAMPLE.index(b"\n", start) + 1, 3):
            document = report(SAMPLE[:cut] + b"\0" * (cut % 2))
            self.assertEqual(document["processes"][0]["events"], 8)
            self.assertIn("cut short", document["notices"][0])
        self.assertIn(b"cut short", omh("report", "-", data=HEAD).stderr)

    def test_unknown_kinds_are_skipped_with_a_notice(self) -> None:
        document = report(SAMPLE.replace(b"dropped =>", b"gpu-map => anything"))
        self.assertEqual(document["job"], report(SAMPLE)["job"])
        self.assertIn("unknown", document["notices"][0])

    def test_refusals_give_file_line_and_cause(self) -> None:
        good = b"buffer => [0x1000, 0x1fff], # size:4096, ns:5\n"
        for data, line, cause in (
                (b"", 1, "empty"), (b"\x7fELF\0\0\0", 1, "not a trace"), (b"a,b\n", 1, "not a trace"),
                (b"x" * 9000, 1, "not a trace"), (gzip.compress(SAMPLE), 1, "compressed"),
                (SAMPLE.decode().encode("utf-16"), 1, "UTF-16"),
                (b"\r\nopal_memhooks trace 2\n", 2, "newer"), (b"opal_memhooks trace 10", 1, "newer"),
                (HEAD + good + b"x" * 4097, 3, "longer than"), (SAMPLE + SAMPLE, 21, "second trace"),
                (HEAD + b"\0" + good, 2, "zero byte"), (HEAD + b"hello\n", 2, "expected a record"),
                (HEAD + good.replace(b"0x1fff", b"0xfff"), 2, "ends before"),
                (HEAD + good.replace(b"0x1fff", b"0x1" + b"f" * 16), 2, "expected a range"),
                (HEAD + b"hit => [0, 0xffffffffffffffff], # size:0\n", 2, "wraps"),
                (HEAD + good.replace(b"4096", b"4095"), 2, "size"),
                (HEAD + good.replace(b"4096", b"4,096"), 2, "field"),
                (HEAD + good.replace(b"ns:5", b"ns:-5"), 2, "whole number"),
                (HEAD + good.replace(b"ns:5", b"ns:5e3"), 2, "whole number"),
                (HEAD + b"process => # page:0\n", 2, "power of two"),
                (HEAD + good + b"process => # page:8192\n", 3, "before the events"),
                (HEAD + b"dropped => # ns:1\n", 2, "count")):
            Path("bad").write_bytes(data)
            result = omh("report", "--html=never.html", "bad")
            self.assertEqual((result.returncode, result.stdout), (1, b""), data[:60])
            self.assertRegex(result.stderr.decode(), f"^omh: bad:{line}: .*{cause}")
        self.assertFalse(os.path.exists("never.html"))

    def test_what_is_not_a_file_of_text_is_refused_at_once(self) -> None:
        for path, cause in ("/dev/zero", b"not a trace"), (".", b"directory"), ("absent", b"No such"):
            self.assertIn(cause, omh("report", path).stderr)


def replay(events: list[Event], limit: int) -> tuple[int, int]:
    """Hits and pages registered, by the rules in docs/tool.md: a list, oldest first."""
    regions: list[list[int]] = []  # first, last, credit
    hits = registered = 0
    for kind, first, last in events:
        touched = sorted(r for r in regions if r[0] <= last and r[1] >= first)
        others, size = [r for r in regions if r not in touched], last - first + 1
        if kind == "release":
            regions = others
            continue
        if touched and touched[0][0] <= first and touched[0][1] >= last:
            regions, hits = others + touched, hits + 1
            continue
        earned, ends = 4 * (size + 64), [r for r in touched if r[0] <= first or r[1] >= last]
        low, high = min([first] + [r[0] for r in ends]), max([last] + [r[1] for r in ends])
        new = [low, high, earned + sum(r[2] for r in ends) - (high - low + 1)]
        if not ends or high - low >= limit:
            new = [first, last, earned]
        if size > limit or new[2] < 0:
            registered += size
            if size <= limit:
                ends[0][2] += earned
            continue
        registered += new[1] - new[0] + 1
        regions = others + [new]
        while sum(r[1] - r[0] + 1 for r in regions) > limit:
            regions.pop(0)
    return hits, registered


class Model(unittest.TestCase):
    def test_every_size_agrees_with_a_plain_simulation(self) -> None:
        window = [("buffer", i, i + 1) for i in range(3000)]
        for events in [window] + [list(churn(seed, 600, 40 << seed % 6, 2 << seed % 5)) for seed in range(20)]:
            sizes = report(trace(events), "--min-size=0", "--base-us=0", "--byte-ns=1")["job"]["sizes"]
            self.assertGreater(len(sizes), 4)
            for size in sizes:
                self.assertEqual((size["hits"], round(size["registering_seconds"] * 1e9 / 4096)),
                                 replay(events, size["cache_bytes"] >> 12), size)


def embedded(page: str) -> Any:
    return json.loads(page.split('type="application/json">')[1].split("</script>")[0])


class Page(unittest.TestCase):
    def test_a_browser_draws_every_chart_and_runs_no_name(self) -> None:
        data = trace(churn(1, 30000, 5000, 8))
        Path("<img src=x>").write_bytes(data.replace(HEAD, HEAD + b"process => # program:<%2fscript><img>\n"))
        document = json.loads(omh("report", "--json", "--html", "<img src=x>").stdout)
        result = subprocess.run(
            ["chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
             "--disable-background-networking", "--disable-component-update", "--disable-sync",
             "--user-data-dir=profile", "--enable-logging=stderr", "--dump-dom",
             *(["--no-sandbox"] if os.geteuid() == 0 else []), Path("omh-report.html").resolve().as_uri()],
            capture_output=True, text=True, timeout=600, check=True)
        drawn = result.stdout.split('<script id="report"')[0]
        self.assertNotIn("CONSOLE", result.stderr)
        self.assertIn(f'<h1 id="answer">{document["answer"]}</h1>', drawn)
        self.assertIn("<td>&lt;/script&gt;&lt;img&gt;, ", drawn)
        self.assertNotRegex(drawn, "<img|NaN|undefined")
        for chart in "size-hits", "size-time", "pinned", "rate", "picture":
            self.assertIn("data-tip", drawn.split(f'<svg id="{chart}"')[1].split("</svg>")[0], chart)
        self.assertIn("Invalidated by the release of", drawn)
        self.assertIn(f"<td>{document['processes'][0]['repeats'][0]['address']}</td>", drawn)


if __name__ == "__main__":
    unittest.main()
