"""A DOCX as Markdown."""

import io
import re
from collections.abc import Iterator
from importlib import import_module
from posixpath import basename
from typing import Any
from xml.etree.ElementTree import Element, fromstring, tostring
from zipfile import ZipFile

from ..flow.errors import Failure
from .decoding import unreadable
from .markup import from_html, require_few, require_small
from .word_lists import Lists
from .word_numbers import NUMBER_STYLE, two_lists, with_item_values, write_numbers
from .word_xml import elements_in, is_on, namespace, simplified, tag_name

mammoth: Any = import_module("mammoth")
_STYLE_MAP = f"p.Title => h1:fresh\n{NUMBER_STYLE}"
_NO_PART = b"<none/>"
_MARKUP_PART = re.compile(r"(word/)?(_rels/)?[^/]*\.(xml|rels)")
_BESIDE_THE_BODY = ("footnotes", "endnotes", "numbering", "styles")


def from_docx(name: str, data: bytes) -> tuple[str, bool, list[str]]:
    """The text, whether there are pictures too, and warnings."""
    left_out: set[str] = set()
    try:
        plain, above, below = _prepared(_parts(name, data), left_out)
        # Pictures are not opened, and neither is any file that the document links to.
        no_picture = mammoth.images.img_element(_no_attributes)
        options = {"convert_image": no_picture, "external_file_access": False}
        html = mammoth.convert_to_html(plain, style_map=_STYLE_MAP, **options).value
    except Failure, MemoryError:
        raise
    except Exception:
        # A broken archive or broken XML raises errors of many kinds.
        raise Failure(f"{name} is damaged, or is not a DOCX. Save it again as DOCX.") from None
    body, has_pictures = from_html(name, with_item_values(html)), "<img" in html
    # A page number below a scan does not make it text.
    text = "\n\n".join(filter(None, [*above, body, *below])) if body or not has_pictures else ""
    cure = "Save it as a PDF to have that read too."
    warnings = [f"{name} has {what}, which was left out. {cure}" for what in sorted(left_out)]
    return text, has_pictures, warnings


def _parts(name: str, data: bytes) -> dict[str, bytes]:
    """The markup, without the pictures, charts and other files that lie beside it."""
    with ZipFile(io.BytesIO(data)) as archive:
        parts = [part for part in archive.infolist() if _MARKUP_PART.fullmatch(part.filename)]
        if not any(part.filename.startswith("word/") for part in parts):
            raise unreadable(name)
        require_small(name, sum(part.file_size for part in parts))
        markup = {part.filename: archive.read(part) for part in parts}
    require_few(name, sum(map(elements_in, markup.values())))
    return markup


def _prepared(
    parts: dict[str, bytes], left_out: set[str]
) -> tuple[io.BytesIO, list[str], list[str]]:
    """A DOCX for mammoth, and the lines of the page headers and footers, which it passes over."""
    package = fromstring(parts.get("_rels/.rels", _NO_PART))
    body = _linked(package, "Type").get("officeDocument", "word/document.xml")
    links = fromstring(parts.get(f"word/_rels/{basename(body)}.rels", _NO_PART))
    paths = {kind: f"word/{kind}.xml" for kind in _BESIDE_THE_BODY} | _linked(links, "Type")
    with_text = (body, paths["footnotes"], paths["endnotes"])
    texts = {path: simplified(parts[path], left_out) for path in with_text if path in parts}
    if rules := parts.get(paths["numbering"]):
        numbering = simplified(rules, set())
        styles = fromstring(parts.get(paths["styles"], _NO_PART))
        for text in texts.values():
            write_numbers(text, Lists(numbering, styles))
        texts[paths["numbering"]] = two_lists(namespace(numbering))
    plain = io.BytesIO()
    with ZipFile(plain, "w") as archive:
        for path, part in parts.items():
            archive.writestr(path, tostring(texts[path], "utf-8") if path in texts else part)
    return plain, *_margins(texts[body], _linked(links, "Id"), parts)


def _linked(links: Element, key: str) -> dict[str, str]:
    """The paths of parts, by their `Id` or by the last word of their `Type`."""
    return {
        basename(link.get(key, "")): f"word/{basename(link.get('Target', ''))}" for link in links
    }


def _margins(
    body: Element, paths: dict[str, str], parts: dict[str, bytes]
) -> tuple[list[str], list[str]]:
    """Each line of the page headers and of the footers, once. A letter has its sender there."""
    lines: dict[str, dict[str, None]] = {"headerReference": {}, "footerReference": {}}
    for kind, link in _shown_margins(body):
        # Popped, so that many sections cannot have one large part read many times.
        if part := parts.pop(paths.get(link, ""), None):
            lines[kind] |= dict.fromkeys(_lines(simplified(part, set())))
    return list(lines["headerReference"]), list(lines["footerReference"])


def _shown_margins(document: Element) -> Iterator[tuple[str, str]]:
    for section in document.iterfind(".//{*}sectPr"):
        for each in section:
            if tag_name(each) in ("headerReference", "footerReference"):
                settings = {key.rpartition("}")[2]: value for key, value in each.items()}
                # Word keeps the first page's own header after that is switched off.
                if settings.get("type") != "first" or is_on(section.find("{*}titlePg")):
                    yield tag_name(each), settings.get("id", "")


def _lines(root: Element) -> Iterator[str]:
    word = namespace(root)
    marks = {f"{word}p": "\n", f"{word}br": "\n", f"{word}tab": " ", f"{word}noBreakHyphen": "-"}
    pieces = (e.text or "" if e.tag == f"{word}t" else marks.get(e.tag, "") for e in root.iter())
    return (" ".join(line.split()) for line in "".join(pieces).splitlines())


def _no_attributes(_: object) -> dict[str, str]:
    return {}
