"""Stated limits hold to the unit, and what is far past one is refused before it is held."""

import json
import tracemalloc
from pathlib import Path

import pytest

from support.documents import pdf
from support.flows import flow, node, output, value
from wirework.runtime import Refused
from wirework.runtime.cli.inputs import read_json
from wirework.runtime.evals import datasets

MB = 2**20


def peak_of_refusing(action, message):
    tracemalloc.start()
    try:
        with pytest.raises(Refused, match=message):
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


async def test_a_pdf_at_the_limit_of_pages_and_one_past_it(project):
    async def read(pages):
        file = await project.files.put("a.pdf", pdf(*["x"] * pages))
        return await project.run(flow([node("r", "read")]), file)

    assert output(await read(5000)).count("x") == 5000
    assert "5,000 pages" in (await read(5001)).error.message
