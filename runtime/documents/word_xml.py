"""Word's XML, cut down to what is shown and to what mammoth knows."""

import re
from xml.etree.ElementTree import Element, SubElement, fromstring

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
_LOOKS = {
    *("rFonts", "sz", "szCs", "bCs", "iCs", "color", "lang", "noProof", "proofErr"),
    *("spacing", "shd", "tabs", "jc", "ind", "bidi", "widowControl", "cnfStyle"),
    *("tcBorders", "tcMar", "tcW", "vAlign", "top", "bottom", "left", "right"),
}
_LOOKS_TAG = re.compile(rf"<w:(?:{'|'.join(_LOOKS)})[ />]".encode())


def simplified(part: bytes, left_out: set[str]) -> Element:
    root = fromstring(part)
    _simplify(root, namespace(root), left_out)
    return root


def elements_in(part: bytes) -> int:
    """About how many `simplified` would keep, in a small part of the time that parsing takes."""
    return part.count(b"<") - part.count(b"</") - _LOOKS_TAG.subn(b"", part)[1]


def namespace(element: Element) -> str:
    """Strict documents have another one."""
    return element.tag.removesuffix(tag_name(element))


def child(element: Element | None, *path: str) -> Element | None:
    for name in path:
        element = None if element is None else element.find(namespace(element) + name)
    return element


def attribute(element: Element | None, name: str) -> str:
    return "" if element is None else element.get(namespace(element) + name, "")


def value(element: Element | None, *path: str) -> str:
    return attribute(child(element, *path), "val")


def text_run(word: str, text: str) -> Element:
    run = Element(f"{word}r")
    SubElement(run, f"{word}t").text = text
    return run


def _simplify(parent: Element, word: str, left_out: set[str]) -> None:
    parent[:] = [each for each in parent if not _is_unseen(each)]
    for each in parent:
        if (name := tag_name(each)) in _LEFT_OUT:
            left_out.add(_LEFT_OUT[name])
            each.clear()
            each.tag = word + ("p" if name == "altChunk" else "smartTag")
            each.append(text_run(word, f"[{_LEFT_OUT[name]} is left out]"))
        elif name in _READ_AS:
            each.tag = word + _READ_AS[name]
        elif name == "position" and _RAISED.fullmatch(each.get(f"{word}val", "")):
            each.tag, each.attrib = f"{word}vertAlign", {f"{word}val": "superscript"}
        elif name == "br":
            # A page break would join the words around it.
            each.attrib.clear()
        _simplify(each, word, left_out)


def tag_name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _is_unseen(element: Element) -> bool:
    match tag_name(element):
        case "r":
            return is_on(child(element, "rPr", "vanish"))
        case "tr":
            return child(element, "trPr", "del") is not None
        case name:
            # A text box is saved twice, as a choice and as a fallback, and must be counted once.
            return name == "Choice" or name in _LOOKS


def is_on(switch: Element | None) -> bool:
    return switch is not None and not {"0", "false", "off"} & set(switch.attrib.values())
