"""PDF, DOCX and HTML as their programs save them: what a reader sees is read, or is warned of."""

from cProfile import Profile
from unittest.mock import Mock

import pytest
from bs4.builder._htmlparser import BeautifulSoupHTMLParser

from support.documents import archive, pdf, word_part
from wirework.runtime.documents.reading import read_document
from wirework.runtime.flow.errors import Failure

OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006"


def run(text, looks=""):
    return f"<w:r><w:rPr>{looks}</w:rPr><w:t>{text}</w:t></w:r>"


def paragraph(content):
    return word_part(f"<w:p>{content}</w:p>")


def word(content, parts=()):
    return read_document(
        "a.docx", archive({"word/document.xml": paragraph(content), **dict(parts)})
    )


def html(page):
    return read_document("a.html", page.encode()).value


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (f"<w:del><w:r><w:delText>40</w:delText></w:r></w:del><w:ins>{run('45')}</w:ins>", "45"),
        (f'{run("Due ")}<w:fldSimple w:instr="DATE">{run("1 May")}</w:fldSimple>', "Due 1 May"),
        (
            f"<w:r><w:ruby><w:rt>{run('きょう')}</w:rt>"
            f"<w:rubyBase>{run('京')}</w:rubyBase></w:ruby></w:r>",
            "京",
        ),
        (run("10") + run("6", '<w:vertAlign w:val="superscript"/>'), "10^6"),
        (run("10") + run("6", '<w:position w:val="8"/>'), "10^6"),
        (run("1") + run("st", '<w:vertAlign w:val="superscript"/>'), "1st"),
        (run("40", "<w:dstrike/>"), "~~40~~"),
        (run("Hidden", "<w:vanish/>") + run("Shown", '<w:vanish w:val="0"/>'), "Shown"),
        (f'{run("1")}<w:r><w:br w:type="page"/></w:r>{run("2")}', "1  \n2"),
        (f"{run('1')}<w:r><w:cr/></w:r>{run('2')}<w:r><w:ptab/></w:r>{run('3')}", "1  \n2 3"),
    ],
    ids=range(10),
)
def test_what_word_shows(content, expected):
    assert word(content).value == expected


def test_an_equation_is_not_lost_in_silence():
    document = word(f'{run("Take ")}<m:oMath xmlns:m="{OFFICE}/math"/>{run(" mg")}')
    assert document.value == "Take [an equation is left out] mg"
    assert "a.docx has an equation" in document.warnings[0]


def test_the_headers_and_footers_that_are_shown():
    margins = [
        ("header", "default", "Acme"),
        ("header", "first", "Old"),
        ("footer", "even", "IBAN"),
    ]
    section = "".join(
        f'<w:{kind}Reference w:type="{type}" xmlns:r="{OFFICE}/relationships" r:id="{text}"/>'
        for kind, type, text in margins
    )
    links = "".join(f'<Relationship Id="{text}" Target="{text}.xml"/>' for *_, text in margins)
    parts = {f"word/{text}.xml": paragraph(run(text)) for *_, text in margins}
    parts["word/_rels/document.xml.rels"] = f"<Relationships>{links}</Relationships>"
    content = f"<w:pPr><w:sectPr>{section}</w:sectPr></w:pPr>{run('Body')}"
    assert word(content, parts).value == "Acme\n\nBody\n\nIBAN"


def test_the_body_may_have_any_name():
    kind = f"{OFFICE}/relationships/officeDocument"
    link = f'<Relationship Id="1" Type="{kind}" Target="/word/b.xml"/>'
    package = "http://schemas.openxmlformats.org/package/2006/relationships"
    parts = {
        "_rels/.rels": f'<Relationships xmlns="{package}">{link}</Relationships>',
        "word/b.xml": paragraph(run("40", "<w:dstrike/>")),
    }
    assert read_document("a.docx", archive(parts)).value == "~~40~~"


def test_an_embedded_file_is_not_counted_as_markup():
    assert word(run("Body"), {"word/embeddings/a.bin": bytes(31 * 2**20)}).value == "Body"


@pytest.mark.parametrize(
    ("name", "data"),
    [("a.docx", b"\xd0\xcf\x11\xe0"), ("a.doc", b"{\\rtf1"), ("A.DOC", b"MIME-Version: 1.0\n")],
    ids=range(3),
)
def test_an_older_format_is_named(name, data):
    with pytest.raises(Failure, match="older Office format"):
        read_document(name, data)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("<tr><td rowspan=2>North<td>1<tr><td>2", "| North | 1 |\n| | 2 |"),
        ("<tr><td>1<td rowspan=2>x<tr><td>2<tr><td>3<td>y", "| 1 | x |\n| 2 |\n| 3 | y |"),
        ("<tr><td colspan=2 rowspan=2>x<tr><td>1", "| x | |\n| | | 1 |"),
        ("<tbody><tr><td>a|b<td>1<tbody><tr><td>c<td>2", "| a\\|b | 1 |\n| c | 2 |"),
        ("<tr><td><table><tr><td>x<td>y</table><td>1", "| x y | 1 |"),
        ("<tr><td><input type=checkbox checked><td><input type=checkbox>", "| [x] | [ ] |"),
    ],
    ids=range(6),
)
def test_a_cell_stays_in_its_column(rows, expected):
    assert html(f"<table><tr><th>A<th>B{rows}</table>") == f"| A | B |\n| --- | --- |\n{expected}"


def test_end_tags_may_be_left_out():
    assert html("<ol start=4><li>a<ul><li>b<li>c</ul><li>d</ol>") == "4. a\n   - b\n   - c\n5. d"
    assert html("<ul><li>a</li><li><ul><li>b<li>c</ul></li><li>d</ul>") == "- a\n  - b\n  - c\n- d"
    assert html("<p>x" * 1100).count("x") == 1100


def test_a_long_list_takes_no_more_work_than_many_short_ones():
    def calls(lists, items):
        with Profile() as profile:
            html(f"<ol>{'<li>a</li>' * items}</ol>" * lists)
        return sum(entry.callcount for entry in profile.getstats())

    html("<p>The first call also imports.")
    assert calls(1, 4000) < 3 * calls(40, 100)


def test_line_breaks_are_not_looked_through_at_every_end_tag(monkeypatch):
    listed, handle = [], BeautifulSoupHTMLParser.handle_endtag

    def end_tag(parser, *args, **options):
        listed.append(len(parser.already_closed_empty_element))
        handle(parser, *args, **options)

    monkeypatch.setattr(BeautifulSoupHTMLParser, "handle_endtag", end_tag)
    assert html("<b>a</b><br>b<br/>c<br></br><i>d</i>") == "**a**  \nb  \nc  \n*d*"
    assert max(listed) == 0


def test_merged_cells_count_toward_the_limit():
    with pytest.raises(Failure, match="4 million cells"):
        html("<table>" + "<tr><td colspan=1000>" * 4200)


def test_a_hyphen_in_a_name_or_a_code_is_kept():
    data = pdf("inter-\nnational AB-\n1234 Smith-\nJones")
    assert read_document("a.pdf", data).value == "international AB-1234 Smith-Jones"


def test_a_broken_word_is_spelled_as_it_is_elsewhere():
    data = pdf("Well-\nknown, co-\noperate", "A well-known co-operate cooperate cooperate")
    assert read_document("a.pdf", data).content[0] == "Well-known, cooperate"


def test_what_was_typed_into_a_pdf():
    notes = [
        "/Widget /FT /Tx /T (f1) /TU (Name) /V (Ann)",
        "/Widget /FT /Tx /T (blank)",
        "/Widget /FT /Tx /T (hidden) /V (x) /F 2",
        "/Widget /FT /Btn /T (member) /V /Yes /AS /Yes /AP <</N <</Yes <<>>>>>>",
        "/Widget /FT /Btn /T (guest) /V /Off /AS /Off /AP <</N <</Yes <<>>>>>>",
        "/FreeText /Contents (Paid)",
        "/Text /Contents (A comment)",
    ]
    data = pdf("Form", notes="".join(f"<</Rect [0 0 9 9] /Subtype {note}>>" for note in notes))
    assert read_document("a.pdf", data).value == "Form\nName: Ann\nmember: Yes\nPaid"


def test_an_xfa_form_is_read_unless_its_pages_are_made_from_it(caplog):
    data = pdf("Please wait").replace(b"/Fields []>>", b"/XFA []>> /NeedsRendering false")
    assert (read_document("a.pdf", data).value, caplog.text) == ("Please wait", "")
    with pytest.raises(Failure, match="is an XFA form"):
        read_document("a.pdf", data.replace(b"false", b"true"))


def test_a_page_of_outlined_letters_is_no_blank_page():
    assert read_document("a.pdf", pdf("One", "", drawing="0 0 9 9 re f")).scanned_pages == []
    assert read_document("a.pdf", pdf("One", "", drawing="0 0 9 9 re f " * 40)).scanned_pages == [2]


def test_text_that_may_not_be_what_a_pdf_shows():
    def warnings(**settings):
        return "".join(read_document("a.pdf", pdf("Scanned by an app", **settings)).warnings)

    picture = "{0} 0 0 {0} 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 80> EI"
    assert warnings(drawing=picture.format(99)) == ""
    assert "may be a scan" in warnings(drawing=picture.format(600))
    glyphs = "<</Type /Font /Subtype /CIDFontType2 /BaseFont /X>>"
    font = f"/Subtype /Type0 /Encoding /Identity-H /DescendantFonts [{glyphs}]"
    assert "do not name their letters: page 1" in warnings(font=font)


def test_a_lack_of_memory_is_not_taken_for_damage(monkeypatch):
    monkeypatch.setattr("mammoth.convert_to_html", Mock(side_effect=MemoryError))
    with pytest.raises(Failure, match=r"a\.docx takes more memory"):
        word(run("Body"))
