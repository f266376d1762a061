"""A DOCX's text carries the numbers that Word shows."""

import pytest

from support.documents import archive, word_definitions, word_part
from wirework.runtime.documents.reading import read_document

COMPATIBILITY = "http://schemas.openxmlformats.org/markup-compatibility/2006"


def values(**settings):
    return "".join(f'<w:{name} w:val="{value}"/>' for name, value in settings.items())


def level(depth, pattern, form="decimal", start=1, **more):
    settings = values(start=start, numFmt=form, **more, lvlText=pattern)
    return f'<w:lvl w:ilvl="{depth}">{settings}</w:lvl>'


def definition(*content, key=1):
    return f'<w:abstractNum w:abstractNumId="{key}">{"".join(content)}</w:abstractNum>'


def num(key, override="", of=1):
    override = override and f'<w:lvlOverride w:ilvl="0">{override}</w:lvlOverride>'
    return f'<w:num w:numId="{key}">{values(abstractNumId=of)}{override}</w:num>'


def style(key, content="", kind="paragraph", **place):
    settings = f"{content}<w:pPr><w:numPr>{values(**place)}</w:numPr></w:pPr>"
    return f'<w:style w:type="{kind}" w:styleId="{key}">{settings}</w:style>'


def paragraph(text, settings=""):
    return f"<w:p><w:pPr>{settings}</w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>"


def item(text, depth=0, key=1, mark=""):
    place = f"<w:numPr>{values(ilvl=depth, numId=key)}</w:numPr>"
    return paragraph(text, f"{place}<w:rPr>{mark}</w:rPr>")


def read(numbering, *body, styles=""):
    parts = word_definitions("numbering", numbering) | word_definitions("styles", styles)
    data = archive({"word/document.xml": word_part("".join(body)), **parts})
    return read_document("a.docx", data).value


PLAIN = definition(level(0, "%1."), level(1, "%2."), level(2, "o", "bullet")) + num(1)
CLAUSES = definition(level(0, "%1"), level(1, "%1.%2"), level(2, "(%3)", "lowerLetter")) + num(1)


def test_a_contract_is_numbered_by_its_styles():
    rules = definition(
        level(0, "Article %1", "upperRoman", 4),
        level(1, "%1.%2", isLgl=1, pStyle="Heading2"),
        level(2, "(%3)", "lowerLetter"),
    )
    styles = [
        style("Heading1", numId=1),
        style("Heading2", numId=1),
        style("Clause", values(basedOn="Heading2")),
        style("Item", values(basedOn="Clause"), ilvl=2),
        style("Loop", values(basedOn="Loop")),
    ]
    used = ["Heading1", "Heading2", "Item", "Item", "Clause", "Item", "Loop", "Heading1", "Clause"]
    body = [paragraph("x", values(pStyle=each)) for each in used]
    body.append(paragraph("x", f"{values(pStyle='Heading1')}<w:numPr>{values(numId=0)}</w:numPr>"))
    assert read(rules + num(1), *body, styles="".join(styles)).split("\n\n") == [
        *("# Article IV x", "## 4.1 x", "(a) x", "(b) x", "4.2 x", "(a) x", "x"),
        *("# Article V x", "5.1 x", "# x"),
    ]


def test_a_list_goes_on_after_a_paragraph_and_keeps_its_shape():
    body = [item("a"), item("b", 1), item("c", 2), paragraph("Note"), item("d", 1), item("e")]
    assert read(PLAIN, *body) == "1. a\n   1. b\n      - c\n\nNote\n\n2. d\n\n2. e"


def test_lists_share_a_count_until_one_restarts_it():
    rules = PLAIN + num(2) + num(3, values(startOverride=7)) + num(4, level(0, "%1)"))
    body = [item("x", key=key) for key in (1, 2, 3, 3, 4)]
    assert read(rules, *body) == "1. x\n2. x\n7. x\n8. x\n\n9) x"


def test_a_list_style_lends_its_levels():
    rules = CLAUSES + definition(values(numStyleLink="Legal"), key=2) + num(2, of=2)
    styles = style("Legal", kind="numbering", numId=1)
    assert read(rules, item("a", 1, key=2), item("b"), styles=styles) == "1.1 a\n\n2 b"


def test_a_leading_zero_is_kept():
    assert read(definition(level(0, "%1.", "decimalZero", 7)) + num(1), item("x")) == "07. x"


def test_a_level_may_never_restart():
    rules = definition(level(0, "%1"), level(1, "[%2]", lvlRestart=0)) + num(1)
    assert read(rules, *[item("a"), item("b", 1)] * 2).endswith("2 a\n\n[2] b")


@pytest.mark.parametrize(
    ("form", "start", "expected"),
    [
        ("lowerRoman", 1949, "mcmxlix"),
        ("upperLetter", 28, "BB"),
        ("upperLetter", 999_999_999, "999999999"),
        ("chineseCounting", 3, "3"),
        ("none", 1, ""),
    ],
)
def test_the_forms_of_a_number(form, start, expected):
    assert read(definition(level(0, "(%1)", form, start)) + num(1), item("x")) == f"({expected}) x"


@pytest.mark.parametrize(
    ("between", "expected"),
    [
        (item("", mark="<w:del/>"), "2 z"),
        (item("y", mark="<w:del/>"), "2 yz"),
        (item("", mark="<w:moveFrom/>"), "2 z"),
        (item("", mark="<w:vanish/>"), "3 z"),
        (
            f"<w:tbl><w:tr><w:trPr><w:del/></w:trPr><w:tc>{item('y')}</w:tc></w:tr>"
            f"<w:tr><w:tc>{item('')}</w:tc></w:tr></w:tbl>",
            "| 2 |\n| --- |\n\n3 z",
        ),
        (
            f'<AlternateContent xmlns="{COMPATIBILITY}"><Choice>{item("y")}</Choice>'
            f"<Fallback>{item('y')}</Fallback></AlternateContent>",
            "2 y\n\n3 z",
        ),
        (item("y", key=9) + item("y", depth=8), "y\n\ny\n\n2 z"),
    ],
    ids=["deleted", "joined", "moved", "hidden", "rows", "twice", "undefined"],
)
def test_which_paragraphs_count(between, expected):
    assert read(CLAUSES, item("a"), between, item("z")) == f"1 a\n\n{expected}"
