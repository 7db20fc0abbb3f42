"""Cuts abidw's XML down to what this project promises: abi.py NEW [BASELINE], for abi.sh.

Other projects' structs become opaque, as they are to us. With a baseline, a size-tagged struct loses
the fields that lie past its size there, so that abidiff sees every change but an appended field.
"""

import sys
import xml.etree.ElementTree as xml

SIZE = "size-in-bits"


def definitions(corpus: xml.Element) -> list[xml.Element]:
    return [s for tag in ("class-decl", "union-decl") for s in corpus.iter(tag) if len(s)]


def hide_foreign(corpus: xml.Element) -> None:
    for struct in definitions(corpus):
        if not struct.attrib["name"].startswith(("omh_", "opal_", "__anonymous")):
            struct[:] = []
            struct.text = None
            del struct.attrib[SIZE]
            struct.set("is-declaration-only", "yes")


def hide_appended(corpus: xml.Element, baseline: xml.Element) -> None:
    sizes = {s.attrib["name"]: int(s.attrib[SIZE]) for s in definitions(baseline)}
    for struct in definitions(corpus):
        size = sizes.get(struct.attrib["name"])
        if size and struct[0][0].get("name") == "size" and int(struct.attrib[SIZE]) > size:
            struct[:] = [m for m in struct if int(m.attrib["layout-offset-in-bits"]) < size]
            struct.set(SIZE, str(size))


def drop_unused(corpus: xml.Element) -> None:
    units = corpus.findall("abi-instr")
    by_id: dict[str, list[xml.Element]] = {}
    for unit in units:
        for item in unit:
            by_id.setdefault(item.get("id", "exported"), []).append(item)
    used, waiting = set(), ["exported"]
    while waiting:
        name = waiting.pop()
        if name not in used:
            used.add(name)
            parts = [part for item in by_id.get(name, []) for part in item.iter()]
            waiting += [part.attrib["type-id"] for part in parts if "type-id" in part.attrib]
    for unit in units:
        unit[:] = [item for item in unit if item.get("id", "exported") in used]


def main() -> None:
    corpus = xml.parse(sys.argv[1]).getroot()
    hide_foreign(corpus)
    for baseline in sys.argv[2:]:
        hide_appended(corpus, xml.parse(baseline).getroot())
    drop_unused(corpus)
    xml.indent(corpus)
    print(xml.tostring(corpus, encoding="unicode").replace('"', "'").replace(" />", "/>"))


main()
