"""A DOCX as Markdown."""

import io
import re
from collections.abc import Iterator
from importlib import import_module
from posixpath import basename
from typing import Any
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring
from zipfile import ZipFile

from ..flow.errors import Failure
from .decoding import unreadable
from .markup import from_html, require_small

mammoth: Any = import_module("mammoth")
_BODY, _LINKS = "word/document.xml", "word/_rels/document.xml.rels"
# Mammoth drops these with their text, so each becomes one that it knows.
_READ_AS = {
    **dict.fromkeys(("fldSimple", "dir", "bdo", "ruby", "rubyBase"), "smartTag"),
    "cr": "br",
    "ptab": "tab",
    "dstrike": "strike",
}
_LEFT_OUT = {"oMath": "an equation", "oMathPara": "an equation", "altChunk": "an inserted file"}
# By six half-points or more, which is how LibreOffice may save an exponent.
_RAISED = re.compile(r"[6-9]|[1-9]\d")
# Most of a document is formatting, which costs mammoth time and memory and gives no text.
_LOOKS = {"rFonts", "sz", "szCs", "color", "lang", "spacing", "shd", "tabs", "tcBorders", "tcW"}


def from_docx(name: str, data: bytes) -> tuple[str, bool, list[str]]:
    """The text, whether there are pictures too, and warnings."""
    left_out: set[str] = set()
    try:
        parts = _parts(name, data)
        plain = io.BytesIO()
        with ZipFile(plain, "w") as archive:
            for path, part in parts.items():
                is_text = basename(path).startswith(("document", "footnotes", "endnotes"))
                is_text = is_text and path.endswith(".xml")
                archive.writestr(path, _plain(part, left_out) if is_text else part)
        above, below = _margins(parts)
        # Pictures are not opened, and neither is any file that the document links to.
        no_picture = mammoth.images.img_element(_no_attributes)
        options = {"convert_image": no_picture, "external_file_access": False}
        html = mammoth.convert_to_html(plain, style_map="p.Title => h1:fresh", **options).value
    except Failure, MemoryError:
        raise
    except Exception:
        # A broken archive or broken XML raises errors of many kinds.
        raise Failure(f"{name} is damaged, or is not a DOCX. Save it again as DOCX.") from None
    body, has_pictures = from_html(name, html), "<img" in html
    # A page number below a scan does not make it text.
    text = "\n\n".join(filter(None, [*above, body, *below])) if body or not has_pictures else ""
    cure = "Save it as a PDF to have that read too."
    warnings = [f"{name} has {what}, which was left out. {cure}" for what in sorted(left_out)]
    return text, has_pictures, warnings


def _parts(name: str, data: bytes) -> dict[str, bytes]:
    """The markup, without the pictures, fonts and other files that lie beside it."""
    with ZipFile(io.BytesIO(data)) as archive:
        parts = [part for part in archive.infolist() if part.filename.endswith((".xml", ".rels"))]
        if not any(part.filename.startswith("word/") for part in parts):
            raise unreadable(name)
        require_small(name, sum(part.file_size for part in parts))
        return {part.filename: archive.read(part) for part in parts}


def _plain(part: bytes, left_out: set[str]) -> bytes:
    root = fromstring(part)
    _simplify(root, root.tag.removesuffix(_name(root)), left_out)
    return tostring(root, "utf-8")


def _simplify(parent: Element, word: str, left_out: set[str]) -> None:
    """`word` is the namespace, which strict documents name differently."""
    parent[:] = [each for each in parent if not (_name(each) in _LOOKS or _is_hidden(each, word))]
    for each in parent:
        if (name := _name(each)) in _LEFT_OUT:
            left_out.add(_LEFT_OUT[name])
            each.clear()
            each.tag = word + ("p" if name == "altChunk" else "smartTag")
            mark = SubElement(SubElement(each, f"{word}r"), f"{word}t")
            mark.text = f"[{_LEFT_OUT[name]} is left out]"
        elif name in _READ_AS:
            each.tag = word + _READ_AS[name]
        elif name == "position" and _RAISED.fullmatch(each.get(f"{word}val", "")):
            each.tag, each.attrib = f"{word}vertAlign", {f"{word}val": "superscript"}
        elif name == "br":
            # A page break would join the words around it.
            each.attrib.clear()
        _simplify(each, word, left_out)


def _margins(parts: dict[str, bytes]) -> tuple[list[str], list[str]]:
    """Each line of the page headers and of the footers, once. A letter has its sender there."""
    lines: dict[str, dict[str, None]] = {"headerReference": {}, "footerReference": {}}
    if _BODY in parts and _LINKS in parts:
        targets = {link.get("Id"): link.get("Target", "") for link in fromstring(parts[_LINKS])}
        for kind, link in dict.fromkeys(_shown_margins(fromstring(parts[_BODY]))):
            # Popped, so that many sections cannot have one large part read many times.
            if part := parts.pop(f"word/{basename(targets.get(link, ''))}", None):
                lines[kind] |= dict.fromkeys(_lines(fromstring(part)))
    return list(lines["headerReference"]), list(lines["footerReference"])


def _shown_margins(document: Element) -> Iterator[tuple[str, str]]:
    for section in document.iterfind(".//{*}sectPr"):
        for each in section:
            if _name(each) in ("headerReference", "footerReference"):
                settings = {key.rpartition("}")[2]: value for key, value in each.items()}
                # Word keeps the first page's own header after that is switched off.
                if settings.get("type") != "first" or _is_on(section.find("{*}titlePg")):
                    yield _name(each), settings.get("id", "")


def _lines(root: Element) -> Iterator[str]:
    word = root.tag.removesuffix(_name(root))
    _simplify(root, word, set())
    marks = {f"{word}p": "\n", f"{word}br": "\n", f"{word}tab": " ", f"{word}noBreakHyphen": "-"}
    pieces = (e.text or "" if e.tag == f"{word}t" else marks.get(e.tag, "") for e in root.iter())
    return (" ".join(line.split()) for line in "".join(pieces).splitlines())


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _is_hidden(element: Element, word: str) -> bool:
    looks = element.find(f"{word}rPr") if element.tag == f"{word}r" else None
    return looks is not None and _is_on(looks.find(f"{word}vanish"))


def _is_on(switch: Element | None) -> bool:
    return switch is not None and not {"0", "false", "off"} & set(switch.attrib.values())


def _no_attributes(_: object) -> dict[str, str]:
    return {}
