"""omh info and omh report, as a user runs them. Run from a scratch folder."""
import gzip
import html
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
LINES = (Path(__file__).parent / "lines.trace").read_bytes()
HEAD = b"opal_memhooks trace 1\n"
USAGE = b"usage => # cpu_us:1000000, churn_us:300000, churn_bytes:400000000, peak_bytes:1000000, room_bytes:9000000\n"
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
                    ["report", "--run", "0", "-"], ["report", "--run", "last", "-"],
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
        self.assertEqual(document["sizing"], "A cache of 2 MiB would save 80.9 us in this "
                         "process, which is 8.1% of the traced time.")
        self.assertEqual(job["registrations"], 4)
        self.assertAlmostEqual(job["lost_seconds"], 4 * 16e-6 + 519 * 4096 * 0.06e-9, 12)
        self.assertEqual(document["answer"], "19.2% of the traced time goes to registering memory, "
                         "despite a cache: 192 us in this process.")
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
        for data, words in ((trace([]), "no communication"), (HEAD, "before the cut"),
                            (trace([("buffer", 1, 9)] * 3), "100% or more of the traced time."),
                            (trace([("buffer", 1, 1)]), "under 8 KiB"),
                            (trace([("buffer", 1, 9), ("release", 9, 9)] * 3), "seldom used twice"),
                            (trace([("buffer", 1, 9)] * 3).replace(HEAD, HEAD + blind), "not seen")):
            self.assertIn(words, report(data)["sizing"])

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

    def test_the_users_settings_change_nothing(self) -> None:
        result = omh("report", "--json", "-", data=SAMPLE, OMH_TRACE="stray", OMH_MAX_BYTES="4K",
                     OMH_MAX_REGIONS="lots", OMH_MEMORY="none")
        self.assertEqual(json.loads(result.stdout), report(SAMPLE))
        self.assertFalse(os.path.exists("stray"))

    def test_ranks_that_never_call_mpi_are_not_taken_for_a_quiet_program(self) -> None:
        idle = rank_trace(0, 1, 9, 0)
        self.assertIn("linked statically", report(idle)["notices"][0])
        self.assertEqual(report(idle.replace(b"end =>", b"threshold => # size:1\nend =>"))["notices"], [])

    def test_a_span_from_heap_to_stack_is_no_buffer(self) -> None:
        document = report(trace([("buffer", 1 << 20, 1 << 34)] * 3))
        self.assertEqual((document["job"]["peak_bytes"], document["processes"][0]["packed_buffers"]), (0, 3))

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
                (b"x" * 9000, 1, "not a trace"), (b"\x28\xb5\x2f\xfd\0", 1, "compressed"),
                (b"\xfd7zXZ\0", 1, "compressed"), (b"PK\3\4\0", 1, "compressed"),
                (b"traces/".ljust(257, b"\0") + b"ustar\0", 1, "tar archive"),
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
        for path, cause in ("/dev/zero", b"not a trace"), ("absent", b"No such"):
            self.assertIn(cause, omh("report", path).stderr)


def rank_trace(rank: int, ranks: int, began: int, uses: int = 3, more: str = "") -> bytes:
    process = f"process => # pid:{began + rank}, rank:{rank}, ranks:{ranks}, began:{began}, program:a{more}\n"
    return trace([("buffer", 0, 3)] * uses).replace(HEAD, HEAD + process.encode())


class Folders(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.id())
        self.folder.mkdir()

    def read(self, files: dict[str, bytes], *options: str) -> Any:
        for name, data in files.items():
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_bytes(data)
        result = omh("report", "--json", *options, str(self.folder))
        self.assertEqual(result.returncode, 0, result.stderr)
        return json.loads(result.stdout)

    def test_traces_are_found_by_content_and_the_rest_is_left(self) -> None:
        self.assertIn(b"holds no trace", omh("report", str(self.folder)).stderr)
        os.mkfifo(self.folder / "pipe.trace")
        document = self.read({"node1/t.0": rank_trace(0, 2, 9), "node2/a.trace": rank_trace(1, 2, 9),
                              "slurm.out": b"hello\n", "lock": b"", "._a.trace": b"\0\5"})
        self.assertEqual((document["job"]["requests"], document["notices"]), (6, []))

    def test_gzip_is_read_whole_or_up_to_its_cut(self) -> None:
        packed = gzip.compress(SAMPLE)
        if b"cannot read" in omh("report", "-", data=packed).stderr:
            self.skipTest("this omh was built without zlib")
        self.assertEqual(report(packed), report(SAMPLE))
        self.assertEqual(self.read({"a.trace.gz": packed})["job"], report(SAMPLE)["job"])
        self.assertIn("cut short", report(packed[:-60])["notices"][0])
        result = omh("report", "-", data=packed[:-8] + b"\0\0\0\0" + packed[-4:])
        self.assertEqual(result.returncode, 1)
        self.assertIn(b"damaged", result.stderr)

    def test_an_empty_rank_is_named_and_the_others_count(self) -> None:
        for empty in range(3):
            document = self.read({f"{r}.trace": b"" if r == empty else rank_trace(r, 3, 9) for r in range(3)})
            self.assertEqual(document["job"]["requests"], 6)
            self.assertRegex(" ".join(document["notices"]), f"rank {empty}, .* 2 of the 3 .*/{empty}.trace is empty")

    def test_two_runs_are_told_apart(self) -> None:
        launch, old = ", launch:x", b"process => # rank:0, program:%s\n"
        for name, first, second in (
                ("size", [rank_trace(2, 3, 9)], [rank_trace(r, 2, 10, 5) for r in (0, 1)]),
                ("time", [rank_trace(0, 2, 9)], [rank_trace(1, 2, 99999, 10)]),
                ("ranks", [rank_trace(r, 2, 9 + r) for r in (0, 1)], [rank_trace(r, 2, 500, 5) for r in (0, 1)]),
                ("job", [rank_trace(0, 2, 9, 3, ", job:1")], [rank_trace(1, 2, 9, 10, ", job:2")]),
                ("launch", [rank_trace(0, 2, 9, 3, launch)], [rank_trace(1, 2, 9, 10, launch + "y")]),
                ("old", [trace([("buffer", 0, 3)] * 3).replace(HEAD, HEAD + old % b"a")],
                 [trace([("buffer", 0, 3)] * 10).replace(HEAD, HEAD + old.replace(b":0", b":1") % b"b")])):
            self.folder = Path(self.id(), name)
            self.folder.mkdir()
            document = self.read({f"{i}.trace": data for i, data in enumerate(first + second)})
            self.assertEqual((document["job"]["requests"], len(document["runs"])), (10, 2), name)
            self.assertIn("2 runs", document["notices"][0])
            self.assertEqual(self.read({}, "--run", "1")["job"]["requests"], 3 * len(first))
            self.assertEqual(self.read({}, "--run", "all")["job"]["requests"], 3 * len(first) + 10)
        self.assertIn(b"no run 3", omh("report", "--run=3", str(self.folder)).stderr)

    def test_one_run_may_have_two_programs_and_a_script_round_a_rank(self) -> None:
        document = self.read({"a": rank_trace(0, 2, 9, 0, "sh"), "b": rank_trace(0, 2, 20),
                              "c": rank_trace(1, 2, 30, 3, "b")})
        self.assertEqual((len(document["processes"]), document["notices"]), (3, []))

    def test_a_thousand_ranks_fit_one_screen_in_order(self) -> None:
        names = random.Random(1).sample(range(1000), 1000)
        document = self.read({f"{name}.trace": LINES.replace(b"rank:0, ranks:1", b"rank:%d, ranks:1000" % rank)[:-20]
                              for rank, name in enumerate(names)})
        self.assertEqual([p["rank"] for p in document["processes"]], list(range(1000)))
        self.assertRegex(document["notices"][0], "cut short.* 999 more")
        result = omh("report", str(self.folder))
        self.assertLessEqual((result.stdout + result.stderr).count(b"\n"), 42)
        self.assertEqual(re.findall(rb"(?m)^ *(\d+)-\d+ ", result.stdout), [b"%d" % r for r in range(0, 1000, 125)])


class Advice(unittest.TestCase):
    def test_time_is_grouped_by_line(self) -> None:
        document, each = report(LINES), 16e-6 + (1 << 20) * 0.06e-9
        worst = document["places"][0]
        self.assertEqual((worst["sent"]["text"], worst["freed"]["text"], worst["registrations"]),
                         ("script>\x1b\ufffd.so+0x10", "app+0x30", 2))
        self.assertEqual(worst["sent"]["module"], "/absent/lib</script>\x1b\ufffd.so")
        self.assertAlmostEqual(worst["seconds"], 2 * each, 12)
        self.assertAlmostEqual(sum(p["seconds"] for p in document["places"]), document["job"]["lost_seconds"], 12)
        self.assertEqual(document["remedies"], [])
        self.assertEqual([document["processes"][0][key] for key in ("small_buffers", "packed_buffers")], [200000, 3])
        self.assertIn("every MPI call: some went by.", document["notices"][0])
        self.assertIn("only counts", report(LINES, "--min-size=1K")["notices"][1])
        self.assertNotIn(b"\x1b", omh("report", "-", data=LINES).stdout)

    def test_below_one_percent_there_is_nothing_to_gain(self) -> None:
        data = LINES.replace(b"UCX_RCACHE_ENABLE", b"X").replace(b"unseen =>", b"#")  # 316 us are lost
        for ns, verdict in (31000000, "lost"), (32000000, "negligible"):
            timed = data.replace(b"ns:1000000", b"ns:%d" % ns)
            document, text = report(timed), omh("report", "-", data=timed).stdout
            self.assertEqual(document["verdict"], verdict)
            self.assertRegex(text, rb"^[\d.]+% of the traced time")
            self.assertEqual(b"nothing to gain" in text, verdict == "negligible")
            self.assertNotIn(b"cure", text)  # no one line has 1%
        unseen = report(LINES.replace(b"ns:1000000", b"ns:1000000000"))
        self.assertEqual(unseen["verdict"], "unknown")
        self.assertNotIn("nothing to gain", unseen["answer"])

    def test_keeping_memory_is_advised_only_with_a_gain_and_the_room(self) -> None:
        quiet = trace([("buffer", 0, 3)]).replace(b"end => # ns:1", b"end => # ns:1000000000")
        for data, advised in ((USAGE, True), (USAGE.replace(b"churn_us:3", b"churn_us:"), False),
                              (USAGE.replace(b"room_bytes:9", b"room_bytes:1"), False)):
            document = report(quiet.replace(HEAD, HEAD + data))
            self.assertEqual([r["line"] for r in document["remedies"]], ["omh protect --keep-memory --"] * advised)
            self.assertEqual(document["answer"].startswith("About 30% of the processor time"), b":300000," in data)

    def test_a_cache_that_the_job_cut_down_counts(self) -> None:
        reused = trace([("buffer", 0, 99)] * 500).replace(b"end => # ns:1", b"end => # ns:100000000")
        for setting, runtime in (("", None), ("UCX_RCACHE_MAX_SIZE=inf", None), ("UCX_RCACHE_MAX_SIZE=64kb", "UCX"),
                                 ("OMPI_MCA_mpi_leave_pinned=0", "Open MPI"), ("FI_MR_CACHE_MAX_COUNT=0", "libfabric")):
            document = report(reused.replace(HEAD, HEAD + f"setting => # text:{setting}\n".encode()))
            self.assertEqual(document["verdict"], "lost" if runtime else "negligible", setting)
            self.assertEqual(f"20.3% of the traced time goes to registering memory if {runtime} " in document["answer"],
                             bool(runtime))

    def test_the_prediction_is_what_a_real_cache_did(self) -> None:
        for limit in 256 << 10, 1 << 20, 1 << 30:
            status = subprocess.run([os.environ["top_builddir"] + "/test/tool/writer", "workload"],
                                    env={**os.environ, "OMH_TRACE": "real", "OMH_MAX_BYTES": str(limit)}).returncode
            if status == 77:
                self.skipTest("no component sees releases here")
            (process,) = report(Path("real").read_bytes())["processes"]
            hits = [size["hits"] for size in process["sizes"] if size["cache_bytes"] <= limit][-1]
            self.assertGreater(min(hits, process["recorded"]["misses"]), 100)
            self.assertAlmostEqual(hits, process["recorded"]["hits"], delta=0.02 * process["requests"])
        self.assertEqual(process["registrations"], process["recorded"]["misses"])


def embedded(page: str) -> Any:
    return json.loads(page.split('type="application/json">')[1].split("</script>")[0])


class Page(unittest.TestCase):
    def test_a_browser_draws_every_chart_and_runs_no_name(self) -> None:
        data = trace(churn(1, 30000, 5000, 8))
        Path("<img src=x>").write_bytes(data.replace(HEAD, (LINES[:LINES.index(b"small")] + USAGE).replace(
            b"program:app", b"program:<%2fscript><img>").replace(b"%1b%ff", b"<img>")))
        document = json.loads(omh("report", "--json", "--html", "<img src=x>").stdout)
        result = subprocess.run(
            ["chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
             "--disable-background-networking", "--disable-component-update", "--disable-sync",
             "--user-data-dir=profile", "--enable-logging=stderr", "--dump-dom",
             *(["--no-sandbox"] if os.geteuid() == 0 else []), Path("omh-report.html").resolve().as_uri()],
            capture_output=True, text=True, timeout=600, check=True)
        drawn = result.stdout.split('<script id="report"')[0]
        self.assertNotIn("CONSOLE", result.stderr)
        self.assertIn(f'<h1 id="answer">{html.escape(document["answer"], False)}</h1>', drawn)
        self.assertIn("<td>&lt;/script&gt;&lt;img&gt;, ", drawn)
        self.assertIn("<td>script&gt;&lt;img&gt;.so+0x10</td>", drawn)
        self.assertIn(f"<code>{document['remedies'][0]['line']}</code>", drawn)
        self.assertNotRegex(drawn, "<img|NaN|undefined")
        for chart in "size-hits", "size-time", "pinned", "rate", "picture":
            self.assertIn("data-tip", drawn.split(f'<svg id="{chart}"')[1].split("</svg>")[0], chart)
        self.assertIn("Invalidated by the release of", drawn)
        self.assertIn(f"<td>{document['processes'][0]['repeats'][0]['address']}</td>", drawn)


if __name__ == "__main__":
    unittest.main()
