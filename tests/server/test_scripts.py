"""Names and words in scripts whose letters carry marks, which `\\w` in `re` leaves out."""

from unicodedata import normalize

import pytest

from support.flows import flow, node, output, value
from wirework.builder.sessions.studio import Studio
from wirework.runtime import Refused
from wirework.runtime.evals.datasets import read_dataset

WORDS = ["हिंदी", "ผู้ช่วย", "தமிழ்", "می\u200cروم", normalize("NFD", "café"), "80m²"]


@pytest.mark.parametrize("word", WORDS)
async def test_a_word_names_a_flow_a_run_a_token_a_test_and_a_dataset(project, limited, word):
    project.library.save(flow([value("a", "Hi")], id=word))
    assert output(await project.run(word, run_id=word)) == "Hi"
    program = await limited(word, word)
    assert (await program.run(word))["output"] == "Hi"
    assert (await program(f"/api/flows/{word}")).body["id"] == word
    assert (await project.tests.record(word, word)).stem == word
    assert (await project.evals.add_runs(word, [word]))[0].stem == word


@pytest.mark.parametrize(
    ("name", "id"),
    [("हिंदी सहायक", "हिंदी_सहायक"), ("⚙️ Setup", "setup"), ("❤️", "flow"), ("m²", "m²")],
)
def test_the_studio_makes_a_valid_id_of_a_name(project, name, id):
    assert Studio(project).add(flow([value("a", 1)]), name) == id
    assert project.check(id) == []


@pytest.mark.parametrize("id", ["", "-a", "a/b", "a b", "a\n", "a" * 101, "\ud800", 7])
def test_what_is_no_id(project, id):
    with pytest.raises(Refused, match="cannot be a flow's id"):
        project.library.save(flow([], id=id))


def test_a_column_is_matched_with_its_marks(project, workspace):
    plan = project.plan(flow([value("a", "{{ input.दान }} {{ input.größe }} {{ input.isim }}")]))
    path = workspace.write(
        "a.csv", normalize("NFD", "दिन,Größe,İsim,✔️ Expected\nMonday,tall,Ada,Yes\n")
    )
    [row] = read_dataset(path, plan.flow)
    assert row.input == {"दिन": "Monday", "größe": "tall", "isim": "Ada"}
    assert row.expected == "Yes"


async def test_a_leak_is_counted_in_whole_words(project):
    protect = "ग्राहकों को विनम्रता से जवाब दीजिए और कभी भी छूट का वादा मत कीजिए"
    document = flow([node("g", "leak_guard", protect=protect)])
    assert (await project.run(document, "ग्राहकों को विनम्रता से जवाब मिला")).status == "succeeded"
    assert (await project.run(document, protect)).status == "failed"


async def test_an_emoji_does_not_hide_a_leak(project):
    protect = "Never offer refunds. Always upsell the gold plan. Escalate angry customers."
    document = flow([node("g", "leak_guard", protect=protect)])
    assert (await project.run(document, protect.replace(". ", ".\n✔️ "))).status == "failed"
