"""Importing, downloading and saving in the browser."""

import json
import re

from playwright.async_api import expect

from support.flows import flow, node, value
from support.forking import forked_studio
from support.studio import Person, serving
from support.workspace import COMMAND

PASTE = """(length) => {
  const clipboardData = new DataTransfer();
  clipboardData.setData("text/plain", "x".repeat(length));
  document.body.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
}"""


async def choose_file(person, data):
    file = {"name": "mine.json", "mimeType": "application/json", "buffer": data}
    await person.page.get_by_label("Import").set_input_files(file)


async def test_imports_are_refused_with_the_cause_or_come_back_unchanged(person, workspace):
    workspace.write("exported_flows/broken.json", '{"format": 1,\n oops}')
    workspace.save(flow([value("a", 1)]))
    page = person.page
    await person.visit()
    await person.is_told("broken.json is not valid JSON at line 2")
    await choose_file(person, b'{"format": 1, "nodes": [],}')
    await person.is_told("Remove the extra comma")
    await choose_file(person, b"[1, 2]")
    await person.is_told("A flow is an object")
    await choose_file(person, b" " * 11_000_000)
    await person.is_told("larger than the limit of 10 MB")
    # The page sent nothing, so the server is asked too.
    sent = await page.request.post(
        person.address.replace("/?", "/studio/import?"), data=b" " * 11_000_000, max_redirects=0
    )
    assert "larger than the limit of 10 MB" in await sent.text()
    assert len(list((workspace.root / "exported_flows").iterdir())) == 2

    title = "<img src=x onerror=alert(1)> <reflex.Var>1</reflex.Var> `${1}` é"
    document = flow([value("a", 1.5, title=title), node("b", "from_a_plugin", own=[1])], later=True)
    await choose_file(person, json.dumps(document, ensure_ascii=False).encode("utf-16"))
    await expect(person.node("a")).to_contain_text(title)
    await expect(person.node("b").locator(".flag")).to_be_visible()
    await page.evaluate(PASTE, 17_000_000)
    await person.is_told("It was not pasted")
    await person.select("b")
    await person.press("Save")
    async with page.expect_download() as downloading:
        await person.press("Download")
    download = await downloading.value
    data = (await download.path()).read_bytes()
    assert download.suggested_filename == "main_2.json"
    assert json.loads(data) == document | {"id": "main_2"}
    assert (workspace.root / "exported_flows/main_2.json").read_bytes() == data

    await person.visit("/flows/broken")
    await person.is_told("This flow cannot be opened")


async def test_an_outside_edit_is_never_saved_over(person, workspace):
    file = workspace.save(flow([value("a", "first")]))
    await person.open("main")
    await person.select("a")
    await person.type("Value", "mine")
    await person.sees_save_status("Unsaved changes")
    theirs = workspace.save(flow([value("a", "theirs")])).read_bytes()
    await person.press("Save")
    await person.is_told("has changed since it was opened")
    await person.press("Save mine as a copy")
    await person.page.wait_for_url("**/flows/main_copy")
    await expect(person.node("a")).to_contain_text("mine")
    assert file.read_bytes() == theirs


async def test_unsaved_work_outlives_the_studio(page, workspace, port):
    file = workspace.save(flow([value("a", "first")]))
    before = file.read_bytes()
    with forked_studio(workspace.root, port) as address:
        person = Person(page, address)
        await person.open("main")
        await person.select("a")
        await person.type("Value", "second")
        await expect(person.node("a")).to_contain_text("second")
    await person.is_told("The studio is not answering")
    await person.type("Title", "Typed meanwhile")
    with serving(COMMAND, workspace.root, "--port", str(port)):
        await expect(person.node("a")).to_contain_text("Typed meanwhile")
        await expect(person.field("Title")).to_be_focused()
        await page.reload()
        await expect(person.field("Value")).to_have_text("second")
        await person.sees_save_status("Unsaved changes")
    assert file.read_bytes() == before


async def test_another_project_s_studio_leaves_this_one_alone(person, workspace, tmp_path_factory):
    workspace.save(flow([value("a", 1)], input={"type": "string"}))
    page = person.page
    await person.open("main")
    await person.run(Input="mine")
    await person.sees_run("succeeded")
    with forked_studio(tmp_path_factory.mktemp("other")) as address:
        other = Person(await page.context.new_page(), address)
        async with other.page.expect_response("**/_reflex/session"):
            await other.visit()
    await page.reload()
    await person.panel.get_by_text("New run").click()
    await expect(person.field("Input")).to_have_text("mine")


async def test_a_forgotten_tab_loses_nothing_and_a_version_returns_under_a_new_id(
    person, workspace
):
    file = workspace.save(flow([value("a", "first")]))
    page = person.page
    forgotten = Person(await page.context.new_page(), person.address)
    await forgotten.open("main")
    await person.open("main")
    await person.select("a")
    await person.type("Value", "newer")
    await person.save()
    await expect(person.node("a")).to_contain_text("newer")
    await forgotten.press("Save")
    await expect(forgotten.node("a")).to_contain_text("newer")
    assert json.loads(file.read_text())["nodes"][0]["value"] == "newer"

    await person.press("Flow settings")
    await person.press("Change the ID")
    await page.get_by_role("dialog").get_by_label("ID").fill("renamed")
    await person.press("Change")
    await page.wait_for_url("**/flows/renamed*")
    await expect(person.panel).to_contain_text("ID renamed")
    assert [path.name for path in file.parent.iterdir()] == ["renamed.json"]
    await person.go_to_tab("History")
    await person.press("Versions")
    await person.panel.locator(".row").last.click()
    await expect(person.panel).to_contain_text(re.compile("a · Value.*first.*newer"))
    await person.press("Restore")
    await expect(person.node("a")).to_contain_text("first")
