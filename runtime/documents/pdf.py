"""The text of a PDF."""

import ctypes
import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from importlib import import_module
from itertools import islice
from threading import Lock
from typing import Any, NamedTuple

import regex

from ..flow.errors import Failure

pdfium: Any = import_module("pypdfium2")
# It advises another build for any form with an XFA part, whose fields are read all the same.
logging.getLogger("pypdfium2").setLevel(logging.ERROR)
MOST_PAGES = 5000
# PDFium may be used by one thread at a time.
_in_use = Lock()
# PDFium marks a hyphen at the end of a line with one of these, and joins the lines.
_HYPHEN = regex.compile("[\x02\ufffe]")
# Any other belongs to what it joins, as in AB-1234 and Smith-Jones.
_BROKEN_WORD = regex.compile(r"[\x02\ufffe](?<=(\p{L}*\p{Ll}).)(?=(\p{Ll}\p{L}*))")
_WORD = regex.compile(r"\p{L}+")
_COMPOUND = regex.compile(r"[-\u2010\u2011](?<=(\p{L}+).)(?=(\p{L}+))")
# More than a blank page's background and rules, and fewer than a line of outlined letters.
_STROKES_OF_A_DRAWING = 30
_LONGEST_STAMP, _SAMPLED_LETTERS = 80, 20


class Page(NamedTuple):
    text: str | None
    """None if it is only a picture."""
    is_stamped: bool
    """A picture fills it and has a few words on it, such as a scanning app adds."""
    is_garbled: bool


def pages(name: str, data: bytes) -> list[Page]:
    try:
        with _in_use, closing(pdfium.PdfDocument(data)) as document:
            if document.get_formtype() == pdfium.raw.FORMTYPE_XFA_FULL:
                cure = "Print it to a PDF from Adobe Reader, and load that."
                raise Failure(f"{name} is an XFA form, whose pages are not in the file. {cure}")
            document.init_forms()
            if len(document) > MOST_PAGES:
                raise Failure(f"{name} has more than the limit of {MOST_PAGES:,} pages. Split it.")
            found = [_page(page) for page in document]
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise encrypted(name) from None
        raise Failure(f"{name} is damaged, or is not a PDF. Save it again as a PDF.") from None
    return _with_whole_words(found)


def doubts(name: str, found: list[Page]) -> list[str]:
    """Warnings of text that may not be what the pages show."""
    warnings: list[str] = []
    cure = "If the text that was read is not what it shows, put it through OCR."
    if garbled := ", ".join(str(n) for n, page in enumerate(found, 1) if page.is_garbled):
        warnings.append(f"{name} has fonts that do not name their letters: page {garbled}. {cure}")
    if any(page.text for page in found) and all(page.is_stamped for page in found if page.text):
        warnings.append(f"{name} may be a scan: each page is a picture with a few words. {cure}")
    return warnings


def encrypted(name: str) -> Failure:
    return Failure(f"{name} is encrypted. Save a copy without a password, and load that.")


def _with_whole_words(found: list[Page]) -> list[Page]:
    """A broken word keeps its hyphen if the document more often spells it with one than without."""
    words, compounds = Counter[str](), Counter[tuple[str, str]]()
    for page in found:
        words.update(_WORD.findall(text := (page.text or "").lower()))
        compounds.update(_COMPOUND.findall(text))

    def joint(broken: regex.Match[str]) -> str:
        start, end = broken[1].lower(), broken[2].lower()
        return "-" if compounds[start, end] > words[start + end] else ""

    return [
        page._replace(text=page.text and _HYPHEN.sub("-", _BROKEN_WORD.sub(joint, page.text)))
        for page in found
    ]


def _page(page: Any) -> Page:
    with closing(page), closing(page.get_textpage()) as layer:
        printed = layer.get_text_range()
        text = "\n".join([printed, *_entries(page)])
        if not (text := text.replace("\r\n", "\n").replace("\r", "\n").strip()):
            return Page(None if _is_drawn(page) else "", is_stamped=False, is_garbled=False)
        return Page(text, len(printed) <= _LONGEST_STAMP and _is_covered(page), _is_garbled(layer))


def _is_drawn(page: Any) -> bool:
    strokes = page.get_objects([pdfium.raw.FPDF_PAGEOBJ_PATH])
    pictures = page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE])
    return any(pictures) or any(islice(strokes, _STROKES_OF_A_DRAWING, None))


def _is_covered(page: Any) -> bool:
    width, height = page.get_size()
    bounds = (each.get_bounds() for each in page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]))
    return any(2 * (right - x) * (top - y) > width * height for x, y, right, top in bounds)


def _is_garbled(layer: Any) -> bool:
    """PDFium gives a glyph's number in place of an unnamed letter, which is right in some fonts."""
    count = layer.count_chars()
    sample = range(0, count, 1 + count // _SAMPLED_LETTERS)
    unnamed = sum(pdfium.raw.FPDFText_HasUnicodeMapError(layer, at) == 1 for at in sample)
    return 2 * unnamed > len(sample)


def _entries(page: Any) -> Iterator[str]:
    """What was typed into a form or onto the page, which is no part of the page's own text."""
    raw = pdfium.raw
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        note = raw.FPDFPage_GetAnnot(page, index)
        try:
            kind = raw.FPDFAnnot_GetSubtype(note)
            if raw.FPDFAnnot_GetFlags(note) & raw.FPDF_ANNOT_FLAG_HIDDEN:
                continue
            if kind == raw.FPDF_ANNOT_FREETEXT:
                yield _string(raw.FPDFAnnot_GetStringValue, note, b"Contents")
            elif kind == raw.FPDF_ANNOT_WIDGET and page.formenv:
                yield from _field(page.formenv, note)
        finally:
            raw.FPDFPage_CloseAnnot(note)


def _field(form: Any, widget: Any) -> Iterator[str]:
    raw = pdfium.raw
    boxes = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
    is_box = raw.FPDFAnnot_GetFormFieldType(form, widget) in boxes
    if is_box and not raw.FPDFAnnot_IsChecked(form, widget):
        return
    if value := _string(raw.FPDFAnnot_GetFormFieldValue, form, widget):
        label = _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, widget)
        yield f"{label or _string(raw.FPDFAnnot_GetFormFieldName, form, widget)}: {value}"


def _string(getter: Any, *arguments: Any) -> str:
    size = getter(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    getter(*arguments, buffer, size)
    return bytes(buffer)[:-2].decode("utf-16-le", "replace")
