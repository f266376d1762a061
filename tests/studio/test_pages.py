"""The home, first-run, settings, memory and knowledge pages, in the browser."""

import json
import shlex
from contextlib import contextmanager

from playwright.async_api import expect

from support.flows import flow, node, output, value
from support.forking import forked_studio
from support.mcp_servers import raw
from support.model import ScriptedModel, agent_flow
from support.studio import Person, assert_accessible


@contextmanager
def ollama(*script):
    with ScriptedModel(*script) as server:

        class Listing(server.RequestHandlerClass):
            def do_GET(self):
                server.fetched.append((self.path, self.headers["Authorization"]))
                self.send_response(200)
                self.end_headers()
                models = [{"id": name} for name in server.models] or None
                self.wfile.write(json.dumps({"object": "list", "data": models}).encode())

        server.RequestHandlerClass, server.models = Listing, []
        yield server


async def fill_in(person, submit, **texts):
    dialog = person.page.get_by_role("dialog")
    for label, text in texts.items():
        await dialog.get_by_label(label.replace("_", " ")).first.fill(text)
    await dialog.get_by_role("button", name=submit, exact=True).click()


async def go_to(person, name):
    await person.page.get_by_role("link", name=name, exact=True).click()
    await expect(person.page.get_by_role("heading", level=1)).to_have_text(name)


async def test_from_an_empty_folder_to_a_chat_and_the_settings(page, port, tmp_path, monkeypatch):
    received = []
    page.on("websocket", lambda socket: socket.on("framereceived", received.append))
    with ollama("ready", "Hello there.") as server:
        monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{server.server_port}")
        with forked_studio(tmp_path, port) as address:
            person = Person(page, address)
            await person.visit()
            await person.is_told("No flows yet")
            await assert_accessible(page)
            await go_to(person, "Connect a model")
            await assert_accessible(page)
            await page.get_by_role("button", name="Ollama").click()
            await person.is_told("when you ask it to")
            assert server.fetched == []
            await person.press("Find Ollama")
            await person.is_told("has no model")
            server.models = ["nomic-embed-text", "llama3.2:3b"]
            await person.press("Find Ollama")
            await person.is_told("nomic-embed-text")
            await assert_accessible(page)
            await person.press("Use ollama/llama3.2:3b")
            await person.is_told("Your model works")
            await assert_accessible(page)
            await person.press("Chat with a first agent")
            await person.press("What can you help me with?")
            await expect(page.get_by_role("log")).to_contain_text("Hello there.")
            assert server.requests[-1]["model"] == "llama3.2:3b"

            await person.visit("/settings")
            await person.press("Edit ollama")
            await fill_in(person, "Save", Address="nowhere", Key="hush-endpoint")
            await person.is_told("starts with http")
            await assert_accessible(page)
            await fill_in(person, "Save", Address=server.url)
            await person.press("Test ollama")
            await person.is_told("It has 2 models")
            assert server.fetched[-1] == ("/v1/models", "Bearer hush-endpoint")
            await person.press("Add a key")
            await page.get_by_role("combobox", name="Provider").select_option("Other")
            await fill_in(person, "Save", Variable="A_KEY", Key="hush-key")
            await person.press("Add a secret")
            await fill_in(person, "Save", Name="A_TOKEN", Value="hush-secret", May_go_to="a.test")
            await person.press("Test A_TOKEN")
            await person.is_told("It has a value")
            await person.press("Add a server")
            command = shlex.join([raw()["command"], *raw()["args"]])
            await fill_in(person, "Save", Name="raw", Command=command, Variables="K=hush-server")
            await person.press("Test raw")
            await expect(page.get_by_label("MCP servers")).to_contain_text("raw.")
            await assert_accessible(page)
            await person.press("Remove A_KEY")
            await fill_in(person, "Remove")
            await expect(page.get_by_text("A_KEY")).to_have_count(0)

            (tmp_path / "wirework.toml").write_text("default_model = ")
            await page.reload()
            await person.is_told("wirework.toml is not valid TOML")
    assert (tmp_path / ".env").read_text().count("hush") == 3
    assert "A_TOKEN" in str(received) and "hush" not in str(received)


async def test_the_home_page_and_the_theme(person, workspace):
    file = workspace.save(flow([value("a", 1)], name="Invoices"))
    workspace.save(flow([node("inner", "flow", flow="main")], id="outer"))
    page, before = person.page, file.read_bytes()
    names = page.get_by_label("Flows", exact=True).get_by_role("heading")
    await person.visit()
    await person.press("Dark theme")
    await page.reload()
    await expect(page.locator("body")).to_have_css("background-color", "rgb(18, 18, 24)")
    await person.press("Duplicate Invoices")
    await page.get_by_label("Search flows").fill("invoices COPY")
    await expect(names).to_have_text(["Invoices (copy)"])
    await page.get_by_label("Search flows").fill("")
    await person.press("Delete Invoices")
    await person.is_told("will fail: outer")
    await assert_accessible(page)
    await page.keyboard.press("Escape")
    await expect(page.get_by_role("dialog")).to_have_count(0)
    await page.keyboard.press("Enter")
    await fill_in(person, "Delete")
    await expect(names).to_have_text(["Invoices (copy)", "outer"])
    await assert_accessible(page)
    assert [p.read_bytes() for p in workspace.root.glob(".wirework/deleted/*")] == [before]
    await person.press("Delete outer")
    await expect(page.get_by_role("dialog")).to_be_visible()
    await person.open("outer")
    await expect(page.get_by_role("dialog")).to_have_count(0)
    await person.visit("/nowhere")
    await person.is_told("There is no such page")
    await assert_accessible(page)


async def test_memory_is_browsed_corrected_exported_and_erased(person, project, workspace, model):
    page, user = person.page, 'o\'Neil "<b>" & co'
    await person.visit("/memory")
    await person.is_told("Nothing is remembered yet")
    memory = node("mind", "memory", semantic=False, working={"template": "Name:"})
    workspace.save(agent_flow(memory, memory="mind"))
    for who, thread, text in [
        ("someone", "t0", "Hello"),
        (user, "t1", "I am allergic to peanuts"),
        (user, "t2", "My bicycle is red"),
    ]:
        model.script = ["Noted."]
        output(await project.run("main", text, user=who, thread=thread))
    await project.memory.set_working(user, "Name: Ada", space="main")
    await page.reload()
    reading = page.get_by_label("Messages")
    await expect(reading).to_contain_text("My bicycle is red")
    await assert_accessible(page)
    await person.press("Edit")
    await fill_in(person, "Save", Text="Name: Ada\nDiet: no nuts")
    await expect(reading).to_contain_text("Diet: no nuts")
    assert (await project.memory.working(user))[0].value == "Name: Ada\nDiet: no nuts"
    await page.get_by_label("Search this memory").fill("Which food is a danger? An allergy?")
    await page.keyboard.press("Enter")
    await expect(reading.get_by_role("article").first).to_contain_text("peanuts")
    await assert_accessible(page)
    await reading.get_by_role("button", name="Open thread").first.click()
    await expect(reading).not_to_contain_text("bicycle")
    for name in "ab":
        await project.files.put(name, name.encode(), user=user)
    async with page.expect_download() as downloading:
        await page.get_by_role("link", name="Export").click()
    exported = json.loads((await (await downloading.value).path()).read_bytes())
    assert (exported["user"], len(exported["threads"]), len(exported["runs"])) == (user, 2, 2)
    assert sorted(file["base64"] for file in exported["files"]) == ["YQ==", "Yg=="]
    await person.press("Erase…")
    await page.get_by_label("What to erase").select_option(index=2)
    await fill_in(person, "Erase")
    await person.is_told("Erased 4 messages, 2 files and 2 runs.")
    await expect(reading).to_contain_text("Hello")
    assert [run.user for run in await project.runs()] == ["someone"]

    await go_to(person, "Knowledge")
    await person.is_told("This collection is empty")
    await assert_accessible(page)
    await person.press("New collection")
    await fill_in(person, "Create", Name="help & care")
    await expect(page.get_by_role("heading", name="help & care")).to_be_visible()
    documents = {
        "returns.md": b"# Returns\n\nA refund takes five days. <img src=x>",
        "empty.txt": b"",
        "hours.csv": b"day,opens\nMonday,9\n",
    }
    await page.get_by_label("Load files").set_input_files(
        [{"name": name, "mimeType": "", "buffer": data} for name, data in documents.items()]
    )
    passages = page.get_by_label("Passages")
    await expect(passages).to_contain_text("Monday")
    await person.is_told("empty.txt is empty")
    await assert_accessible(page)
    await person.press("Add a text")
    await fill_in(person, "Add", Source="note", Text="The shop has a cat.")
    await expect(passages).to_contain_text("The shop has a cat.")
    await page.get_by_label("Try a search").fill("How long until I get my money back, the refund?")
    await page.keyboard.press("Enter")
    await expect(passages.get_by_role("article").first).to_contain_text("five days. <img src=x>")
    await assert_accessible(page)
    await page.get_by_label("Sources").get_by_role("button", name="note").click()
    await person.press("Delete")
    await fill_in(person, "Delete")
    await expect(page.get_by_label("Sources").get_by_role("button")).to_have_count(2)
    left = await project.knowledge.sources("help & care")
    assert [source.name for source in left] == ["hours.csv", "returns.md"]

    await person.press("Options for loading")
    await fill_in(person, "Apply", Metadata="[1]", Encoding="cp1252")
    await person.is_told("The metadata has to be a JSON object")
    await fill_in(person, "Apply", Metadata='{"team": "sales"}')
    await person.is_told("What you load next gets metadata")
    from_excel = "shop;refund\r\nGenève;none\r\n".encode("cp1252")
    await page.get_by_label("Load files").set_input_files(
        {"name": "shops.csv", "mimeType": "", "buffer": from_excel}
    )
    await expect(passages).to_contain_text("Genève")
    await page.get_by_label("Try a search").fill("How long does a refund take?")
    await page.keyboard.press("Enter")
    found = passages.get_by_role("article")
    await expect(found).to_have_count(3)
    await page.get_by_label("Rerank").click()
    await expect(page.get_by_label("Rerank")).to_be_checked()
    # Only the reranker is this sure.
    await expect(found.first).to_contain_text("score 1.00")
    await expect(found.first).to_contain_text("five days")
    await page.get_by_label("Filter by metadata").fill('{"team": "sales"}')
    await page.keyboard.press("Enter")
    await expect(found).to_have_count(1)
    await expect(found).to_contain_text("team: sales")
    await assert_accessible(page)
