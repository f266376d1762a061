"""Reads a file of any kind that Wirework knows. It blocks, so call it from a thread."""

import re
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Literal

from ..flow.errors import Failure, Refused
from ..flow.values import MAX_VALUE_BYTES, Json, as_text, parse_json
from ..store.files import MAX_FILE_BYTES, too_large
from .decoding import decoded
from .tables import read_rows, total_row

_KINDS = {
    "csv": (".csv", ".tsv", "text/csv", "text/tab-separated-values"),
    "json": (".json", "application/json"),
    "html": (".html", ".htm", ".xhtml", "text/html", "application/xhtml+xml"),
    "markdown": (".md", ".markdown", ".mdx", "text/markdown"),
    "pdf": (".pdf", "application/pdf"),
    "docx": (".docx",),
    "text": (".txt",),
}
_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_WEB = re.compile(rb"\W{0,9}(<[!?a-z]|(date|message-id|mime-version):)", re.IGNORECASE)
_OFFICE_ENCRYPTION = "EncryptedPackage".encode("utf-16-le")


@dataclass(slots=True)
class Document:
    form: Literal["text", "markdown", "pages", "rows", "json"]
    content: Json
    """For `pages`, a text for each."""
    scanned_pages: list[int] = field(default_factory=list[int])
    warnings: list[str] = field(default_factory=list[str])

    @property
    def value(self) -> Json:
        """Its text, its rows, or the value that its JSON stands for."""
        if self.form != "pages":
            return self.content
        missing = {n: f"[Page {n} is a picture, and has no text.]" for n in self.scanned_pages}
        pages = (missing.get(number, text) for number, text in enumerate(self.content, 1))
        return "\n\n".join(filter(None, pages))


def read_document(name: str, data: bytes, mime: str = "", encoding: str | None = None) -> Document:
    if len(data) > MAX_FILE_BYTES:
        raise Failure(too_large(name))
    if not data:
        raise _empty(name)
    try:
        document = _read(name, data, _kind(name, data, mime), encoding)
    except MemoryError:
        raise Failure(f"{name} takes more memory to read than there is. Split it.") from None
    if isinstance(value := document.value, str):
        if not value.strip() and document.form != "json":
            raise _empty(name)
        if len(as_text(value)) > MAX_VALUE_BYTES:
            raise Failure(f"{name} holds more than the limit of 32 MB of text. Split it.")
    return document


def _kind(name: str, data: bytes, mime: str) -> str:
    if data.startswith(b"%PDF-"):
        return "pdf"
    if data.startswith(_ZIP):
        return "docx"
    if data.startswith(_OLD_OFFICE):
        from .pdf import encrypted

        raise encrypted(name) if _OFFICE_ENCRYPTION in data else _old_format(name)
    # Confluence and others export a mail message or a web page under the name of a .doc.
    if data.startswith(b"{\\rtf") or (name.lower().endswith(".doc") and _WEB.match(data)):
        raise _old_format(name)
    # The name comes first: browsers on Windows say that a CSV is an Excel workbook.
    signs = (PurePath(name).suffix.lower(), mime)
    return next((kind for sign in signs for kind in _KINDS if sign in _KINDS[kind]), "text")


def _read(name: str, data: bytes, kind: str, encoding: str | None) -> Document:
    if kind == "pdf":
        from .pdf import doubts, pages

        found = pages(name, data)
        scanned = [number for number, page in enumerate(found, 1) if page.text is None]
        texts = [page.text or "" for page in found]
        if scanned and not any(texts):
            raise _scanned(name)
        return Document("pages", texts, scanned, doubts(name, found))
    if kind == "docx":
        from .word import from_docx

        text, has_pictures, warnings = from_docx(name, data)
        if has_pictures and not text:
            raise _scanned(name)
        return Document("markdown", text, warnings=warnings)
    return _from_text(name, decoded(name, data, encoding), kind)


def _from_text(name: str, text: str, kind: str) -> Document:
    if not text.strip():
        raise _empty(name)
    if kind == "html":
        from .markup import from_html

        return Document("markdown", from_html(name, text))
    if kind == "csv":
        document = Document("rows", read_rows(name, text))
        if label := total_row(document.content):
            cure = "Remove it if it adds up the others, or a sum will count them twice."
            document.warnings.append(f"{name} ends with a row '{label}', which was read. {cure}")
        return document
    if kind == "json":
        try:
            return Document("json", parse_json(text, name))
        except Refused as refused:
            raise Failure(str(refused)) from None
    return Document("markdown" if kind == "markdown" else "text", text.rstrip())


def _empty(name: str) -> Failure:
    return Failure(f"{name} is empty: it has no text. Check that it is the right file.")


def _old_format(name: str) -> Failure:
    return Failure(
        f"{name} is in an older Office format, such as .doc, .xls or .rtf, whatever its name says. "
        "Open it and save it as DOCX, PDF or CSV."
    )


def _scanned(name: str) -> Failure:
    return Failure(f"{name} is a scan: it has pictures but no text. Put it through OCR first.")
