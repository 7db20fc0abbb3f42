"""Checks the manual against the installed product: manual.py SOURCE PREFIX, for installed.sh."""

import json
import re
import subprocess
import sys
from pathlib import Path

WORDS_MAX = 12000
source, prefix = Path(sys.argv[1]), Path(sys.argv[2])
chapters = [source / "README.md", *sorted(source.glob("docs/*.md"))]
pages = [*chapters, *source.glob("docs/tables/*.md"), source / "CONTRIBUTING.md", source / "CHANGELOG.md"]
faults = []


def omh(*arguments):
    return subprocess.run([prefix / "bin/omh", *arguments], capture_output=True, text=True).stdout


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


for page in pages:
    text = page.read_text()
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        if not path.exists() or (anchor and anchor not in anchors(path)):
            faults.append(f"{page.name} has a broken link: {target}#{anchor}")
    for name, section in re.findall(r"`((?:omh|opal_memhooks)[\w-]*)\((\d)\)`", text):
        if not any(source.glob(f"**/{name}.{section}")) and not (prefix / f"share/man/man{section}/{name}.{section}").exists():
            faults.append(f"{page.name} names a man page that there is not: {name}({section})")

for page in [*source.glob("docs/**/*.md"), *source.glob("docs/*.svg")]:
    if not (prefix / "share/doc/opal_memhooks" / page.relative_to(source / "docs")).exists():
        faults.append(f"{page.name} is not installed")

words = sum(len(line.split()) for page in chapters for line in page.read_text().splitlines() if not line.startswith("|"))
if words > WORDS_MAX:
    faults.append(f"the manual has {words} words outside its tables, and may have {WORDS_MAX}")

# Each setting has one row in the whole manual, and each row is of a setting.
settings = [setting["name"] for setting in json.loads(omh("info", "--json"))["settings"] if setting["source"] != "ignored"]
rows = [name for page in chapters for name in re.findall(r"^\| `((?:OMH|OPAL_MEMHOOKS)_\w+)` \|", page.read_text(), re.M)
        if not name.startswith("OMH_EVENT_")]
if sorted(rows) != sorted(settings):
    faults.append(f"settings without exactly one row: {[n for n in {*rows, *settings} if rows.count(n) != settings.count(n)]}")

# Each option is described once, in its command's man page.
commands = re.findall(r"^  (\w+)  ", omh("--help"), re.M)
if len(commands) < 8:
    faults.append(f"omh --help lists only {commands}")
for command in commands:
    page = {"env": "protect", "run": "report"}.get(command, command)
    items = re.findall(r"^\.It .*", (prefix / f"share/man/man1/omh-{page}.1").read_text(), re.M)
    for option in set(re.findall(r"^ +(?:-\w, )?--([a-z-]+)", omh(command, "--help"), re.M)) - {"help"}:
        count = sum(bool(re.search(rf"( -|Fl Fl ){option}( |$)", item)) for item in items)
        sharers = sum(f"--{option}" in omh(other, "--help") for other in ("run", "report")) if page == "report" else 1
        if not 1 <= count <= sharers:
            faults.append(f"omh-{page}(1) describes --{option} of omh {command} {count} times")

sys.exit("\n".join(faults) if faults else print(f"The manual agrees with the product, in {words} words."))
