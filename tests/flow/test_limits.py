"""Stated limits hold to the unit, and what is far past one is refused before it is held."""

import json
import tracemalloc
from pathlib import Path

import pytest

from support.documents import archive, docx, pdf, word_part
from support.flows import flow, node, output, value
from wirework.runtime import Refused
from wirework.runtime.cli.inputs import read_json
from wirework.runtime.documents import markup
from wirework.runtime.documents.reading import read_document
from wirework.runtime.evals import datasets
from wirework.runtime.flow.errors import Failure

MB = 2**20


def peak_of_refusing(action, message, error=Refused):
    tracemalloc.start()
    try:
        with pytest.raises(error, match=message):
            action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("make", "most"),
    [
        (lambda n: json.dumps(flow([])).ljust(n), 10 * MB),
        (lambda n: json.dumps(flow([value(f"n{i}", 1) for i in range(n)])), 10_000),
    ],
    ids=["bytes", "nodes"],
)
def test_a_flow_at_a_limit_and_one_past_it(project, workspace, make, most):
    assert project.check(workspace.write("at.json", make(most))) == []
    assert [p.code for p in project.check(workspace.write("past.json", make(most + 1)))] == [
        "too_large"
    ]


@pytest.mark.skipif(not Path("/dev/zero").exists(), reason="It needs a file without an end.")
def test_a_flow_from_a_pipe_is_read_no_further_than_the_limit(project):
    assert peak_of_refusing(lambda: project.plan(Path("/dev/zero")), "10 MB") < 30 * MB


def test_an_input_is_measured_before_it_is_parsed_and_not_by_its_indentation(workspace):
    dense = workspace.write("dense.json", f"[{'{},' * 12 * MB}1]")
    assert peak_of_refusing(lambda: read_json(f"@{dense}", "--input"), "32 MB") < 200 * MB
    airy = workspace.write("airy.json", f"[{' ' * 33 * MB}1]")
    assert read_json(f"@{airy}", "--input") == [1]


@pytest.mark.parametrize(("name", "row"), [("a.jsonl", '{"input": 1}\n'), ("a.csv", "a,1\n")])
def test_a_dataset_is_read_no_further_than_its_limit(project, workspace, monkeypatch, name, row):
    monkeypatch.setattr(datasets, "MOST_ROWS", 100)
    plain, head = project.plan(flow([])).flow, "input,expected\n" * name.endswith(".csv")
    assert len(datasets.read_dataset(workspace.write(name, head + row * 100), plain)) == 100
    path = workspace.write(name, head + row * 500_000)
    assert peak_of_refusing(lambda: datasets.read_dataset(path, plain), "100 rows") < 80 * MB


def test_a_dataset_that_is_one_list_is_looked_at_no_further_than_its_limit():
    assert len(datasets.json_lines("a.json", "[{}, {}, {}]", most_rows=2)) == 2


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("a.html", lambda n: b"<p>x</p>" * n),
        ("a.html", lambda n: b"x</b>" * n),
        ("a.docx", lambda n: archive({"word/document.xml": word_part("<w:p/>" * n)})),
    ],
    ids=["html", "end tags", "docx"],
)
def test_elements_are_counted_before_they_are_parsed(name, make):
    data = make(500_001)
    read_document("a.docx", docx("The first call also imports."))
    assert peak_of_refusing(lambda: read_document(name, data), "500,000 elem", Failure) < 20 * MB


def test_a_page_is_parsed_no_deeper_than_it_can_be_read():
    deep = b"<div>" * 100_000
    read_document("a.html", b"<p>The first call also imports.")
    assert peak_of_refusing(lambda: read_document("a.html", deep), "too deeply", Failure) < 5 * MB


def test_markup_at_the_limit_of_elements_without_its_formatting(monkeypatch):
    monkeypatch.setattr(markup, "_MOST_ELEMENTS", 6)
    assert read_document("a.html", b"<p>x</p>" * 6).value.count("x") == 6
    body = word_part('<w:p><w:r><w:rPr><w:sz w:val="9"/></w:rPr><w:t>x</w:t></w:r></w:p>')
    parts = {"word/document.xml": body, "word/charts/chart1.xml": "<chart/>"}
    assert read_document("a.docx", archive(parts)).value == "x"


async def test_a_pdf_at_the_limit_of_pages_and_one_past_it(project):
    async def read(pages):
        file = await project.files.put("a.pdf", pdf(*["x"] * pages))
        return await project.run(flow([node("r", "read")]), file)

    assert output(await read(5000)).count("x") == 5000
    assert "5,000 pages" in (await read(5001)).error.message
