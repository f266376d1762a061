"""Small PDF and DOCX files, made from their parts."""

import io
import zipfile
from xml.sax.saxutils import escape

PICTURE = None
"""In place of a page's text: a page that is only a picture."""
_WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
_ONE_PIXEL = "q 99 0 0 99 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 80> EI Q"
_HELVETICA = "/Subtype /Type1 /BaseFont /Helvetica"
_LOCK = f"/Encrypt <</Filter /Standard /V 1 /R 2 /P -4 /O <{'ab' * 32}> /U <{'cd' * 32}>>>"


def pdf(*pages, locked=False, notes="", drawing="", font=_HELVETICA):
    """Every page has the `notes`, which are annotations, and the `drawing`."""
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        "<</Type /Catalog /Pages 2 0 R /AcroForm <</Fields []>>>>",
        f"<</Type /Pages /Kids [{kids}] /Count {len(pages)}>>",
    ]
    font = f"/Font <</F <</Type /Font {font}>>>>"
    for text in pages:
        lines = " ".join(f"({line}) '" for line in (text or "").splitlines())
        drawn = _ONE_PIXEL if text is PICTURE else f"BT /F 10 Tf 12 TL 40 760 Td {lines} ET"
        drawn += f" {drawing}"
        page = f"/Parent 2 0 R /MediaBox [0 0 600 800] /Contents {len(objects) + 2} 0 R"
        objects.append(f"<</Type /Page {page} /Annots [{notes}] /Resources <<{font}>>>>")
        objects.append(f"<</Length {len(drawn)}>>\nstream\n{drawn}\nendstream")
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    trailer = f"<</Size {len(objects) + 1} /Root 1 0 R /ID [<01> <01>] {_LOCK * locked}>>"
    return f"{body}{table}trailer\n{trailer}\nstartxref\n{len(body)}\n%%EOF\n".encode()


def docx(*blocks):
    """Each block is a paragraph, a heading that begins with "# ", or a table's rows."""
    return archive({"word/document.xml": word_part("".join(map(_block, blocks)))})


def word_part(body):
    return f'<w:document xmlns:w="{_WORD}"><w:body>{body}</w:body></w:document>'


def word_definitions(kind, content):
    """The part for `kind`, which is numbering or styles."""
    return {f"word/{kind}.xml": f'<w:{kind} xmlns:w="{_WORD}">{content}</w:{kind}>'}


def archive(parts):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in parts.items():
            file.writestr(name, content)
    return data.getvalue()


def _block(block):
    if isinstance(block, list):
        rows = ("".join(f"<w:tc>{_block(cell)}</w:tc>" for cell in row) for row in block)
        return f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in rows)}</w:tbl>"
    style = '<w:pPr><w:pStyle w:val="Heading1"/></w:pPr>' if block.startswith("# ") else ""
    return f"<w:p>{style}<w:r><w:t>{escape(block.removeprefix('# '))}</w:t></w:r></w:p>"
