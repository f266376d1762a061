import re

from playwright.async_api import expect

from support.flows import flow, graph, node, tool, value
from support.studio import assert_accessible

HELPER = flow(
    [
        node("bot", "agent", tools=["t"], instructions="Be <b>brief</b> with {{ run.user }}."),
        tool("t", "add"),
        tool("send", "unreliable", {"label": "mail", "failures": 2}, retries=1),
    ],
    "start > bot > send > end",
    id="helper",
)


async def test_a_run_is_found_read_forked_and_measured(model, project, workspace, person):
    model.usage = model.usage | {"cost": 0.25}
    model.script = [[("add", {"a": 1, "b": 2})], "Three."]
    await project.run(HELPER, "Add them up.", user="ada", run_id="sum")
    for _ in range(51):
        await project.run(flow([value("v", "{{ input }}")], id="echo"), "Other")
    workspace.save(flow([value("newer", 1)], id="helper"))
    page = person.page
    await person.visit("/runs")
    rows = page.get_by_role("table", name="Runs").locator("tbody tr")
    await expect(rows).to_have_count(50)
    await person.press("Older")
    await expect(rows).to_have_count(2)
    await assert_accessible(page)
    await page.get_by_label("Status").select_option("waiting")
    await person.is_told("No runs found")
    await page.get_by_label("Status").select_option("")
    await page.get_by_label("Search inputs").press_sequentially("THEM add")
    await expect(rows).to_have_count(1)
    await expect(rows).to_contain_text("mail is unreachable")
    await rows.get_by_role("link").click()

    # It opens at the step that failed, beside the version that ran.
    details, spans = page.get_by_label("Details"), page.get_by_label("Waterfall").locator(".name")
    await expect(spans).to_have_text(["helper", "bot", "mock/chat", "add", "mock/chat", "send"])
    await expect(details.get_by_label("Logs")).to_contain_text("Trying again")
    await person.sees_node("send", "failed")
    await expect(person.node("newer")).to_have_count(0)
    await spans.nth(4).click()
    await expect(details.get_by_label("system")).to_have_text("Be <b>brief</b> with ada.")
    await expect(details.get_by_label("tool", exact=True)).to_have_text("3")
    await expect(details).to_contain_text("12 tokens · $0.2500")
    await assert_accessible(page)
    await person.press("What is within bot")
    await expect(spans).to_have_count(3)

    await person.node("send").click()
    await expect(details.get_by_role("heading", level=2)).to_have_text("send")
    await person.press("Fork from here")
    await person.press("Fork")
    await expect(page.get_by_label("Run status")).to_have_text("succeeded")
    await expect(page.locator('[data-path="bot"]')).to_contain_text("reused")
    assert len(model.requests) == 2

    await page.get_by_role("link", name="Metrics").click()
    figures = page.get_by_role("table", name="Figures").locator("tbody tr")
    await expect(figures).to_have_text([re.compile("^echo510"), re.compile(r"^helper21.*\$0.5000")])
    await person.press("helper")
    await expect(page.get_by_role("figure", name="Failures")).to_contain_text("1 (50.0%)")
    await person.press("By node")
    await expect(figures).to_have_count(4)
    await person.press("Dark theme")
    await person.press("By model")
    await expect(page.get_by_role("figure", name="Tokens")).to_contain_text("24")
    await assert_accessible(page)

    await person.visit("/runs/nothing")
    await person.is_told("There is no run 'nothing'")


async def test_a_run_is_followed_and_what_a_guard_withheld_is_left_out(project, workspace, person):
    nodes = [value("v", "ada@example.com"), node("g", "pii_guard", action="redact")]
    each = node("each", "foreach", items=[0] * 300, body=graph([value("item", 1)]))
    workspace.save(flow([*nodes, node("q", "ask", prompt="Go on?"), each]))
    await project.run("main", run_id="r")
    await person.visit("/runs/r")
    await person.sees_node("q", "waiting")
    await project.resume("r", answer="Yes")
    await person.sees_node("each", "succeeded")
    await person.page.get_by_role("button", name="Show more").click()
    await expect(person.page.locator('[data-path="each[150]"]')).to_be_attached()
    await person.node("v").click()
    await expect(person.page.get_by_label("Result")).to_have_text("[withheld for a guard]")
    await person.page.get_by_role("link", name="Open in the editor").click()
    await expect(person.field("Run status")).to_be_visible()
    await expect(person.node("end")).to_be_in_viewport(ratio=1)
    await person.page.locator('[data-step="v"] > button').click()
    await expect(person.field("Output")).to_have_text("[withheld for a guard]")
    await person.page.get_by_role("link", name="Open the trace").click()
    await expect(person.page.get_by_label("Waterfall")).to_be_visible()
