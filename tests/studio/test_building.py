"""Drawing flows in the browser."""

import json
import threading

from playwright.async_api import expect

from support.flows import flow, graph, node, output, value
from support.model import Stream


def saved(workspace, flow_id="main"):
    return json.loads((workspace.root / f"exported_flows/{flow_id}.json").read_text())


async def test_a_flow_drawn_by_hand_runs_the_same_here_and_on_the_command_line(
    model, person, workspace
):
    page = person.page
    await person.create("Sum up")
    await person.press("Flow settings")
    await person.add_field("question")
    await person.press("Zoom Out")
    await person.press("Zoom Out")
    await person.drag(await person.point(person.node("start")), (230, 250))
    await person.drag(await person.point(person.node("end")), (1020, 700))

    await person.add("branch", (400, 250))
    await person.type("Port", "asks")
    await person.mode("When", "Expression")
    await person.type("When", "'?' in input.question")
    await person.add("parallel", (640, 160))
    await person.add("agent", await person.point(person.node("parallel"), 0.45, 0.55))
    await person.type("Prompt", "{{ input.question }}")
    await person.add("tool", await person.point(person.node("parallel"), 0.45, 0.7), "total")
    await person.choose_tool("add")
    await person.type("A", "20")
    await person.type("B", "{{ input.question | length }}")
    await person.add("tool", (600, 560), "adder")
    await person.choose_tool("add")
    await person.add("memory", (800, 560))
    await person.field("Semantic").click()
    await person.add("fail", (420, 700))

    await person.wire("start", "branch")
    await person.wire("branch", "parallel", "port:asks")
    await person.wire("branch", "fail", "port:else")
    await person.wire("parallel", "end")
    await person.wire("agent", "adder", "socket:tools")
    await person.wire("agent", "memory", "socket:memory")
    await person.is_told("No problems")
    await person.save()
    await page.reload()
    await expect(page.locator(".react-flow__edge")).to_have_count(10)

    go_on = threading.Event()
    call, answer = [("add", {"a": 1, "b": 2})], [{"content": "It is"}, go_on, {"content": " 3."}]
    model.script = [call, Stream(answer)] * 2
    await person.run(Question="1 + 2?")
    await expect(page.locator(".streamed")).to_have_text("It is")
    await person.sees_node("agent", "running")
    go_on.set()
    await person.sees_run("succeeded")
    await person.sees_node("adder", "succeeded")
    await person.sees_node("fail", "skipped")
    shown = json.loads(await person.field("Result").inner_text())
    await person.node("adder").click()
    await expect(person.field("Input")).to_have_text('{"a": 1, "b": 2}')
    await expect(person.field("Output")).to_have_text("3")

    assert shown == {"agent": "It is 3.", "total": 26}
    assert output(workspace.cli("run", "sum_up", "--set", "question=1 + 2?")) == shown
    agent = saved(workspace, "sum_up")["nodes"][1]["body"]["nodes"][0]
    assert (agent["tools"], agent["memory"]) == (["adder"], "memory")


async def test_frames_nest_and_wires_that_cannot_work_are_refused(person, workspace):
    workspace.save(flow([value("one", "{{ prev * 2 }}")], id="double"))
    each = node("each", "foreach", items=[1, 2], body=graph([], "start > end"))
    layout = {"start": [0, 0], "each": [140, 0, 760, 400], "end": [960, 0], "spare": [140, 480]}
    layout |= {"each.start": [12, 90], "each.end": [670, 90]}
    workspace.save(flow([each, value("spare", 0)], "start > each > end", layout=layout))
    page = person.page
    await person.open("main")
    await page.mouse.click(*await person.point(page.locator('[data-id="each.start>out>each.end"]')))
    await page.keyboard.press("Delete")
    await expect(page.locator(".react-flow__edge")).to_have_count(2)
    await person.add("loop", await person.point(person.node("each"), 0.27, 0.5))
    await person.mode("Until", "Expression")
    await person.type("Until", "loop.index == 3")
    await person.add("flow", await person.point(person.node("loop"), 0.45, 0.6))
    await person.field("Flow").select_option(label="double")
    await person.press("Close the panel")
    await person.wire("spare", "flow", drawn=False)
    await person.is_told("A wire cannot cross the side of a frame")

    grip = await person.point(person.node("spare"))
    await person.drag(grip, await person.point(person.node("each"), 0.3, 0.9))
    await person.save()
    [each] = saved(workspace)["nodes"]
    assert [inner["id"] for inner in each["body"]["nodes"]] == ["loop", "spare"]
    await person.node("spare").click()
    await page.keyboard.press("Delete")
    await expect(person.node("spare")).to_have_count(0)
    await page.keyboard.press("ControlOrMeta+z")
    await expect(person.node("spare")).to_have_count(1)

    await person.run()
    await expect(person.field("Result")).to_have_text("[8, 16]")


async def test_problems_show_as_they_are_typed(person, workspace):
    workspace.save(flow([value("order", {"total": 3}), value("text", "{{ order.total }}")]))
    await person.open("main")
    await person.select("text")
    await person.type("Value", "{{ order.totl }}")
    await expect(person.node("text").locator(".flag")).to_be_visible()
    await expect(person.panel).to_contain_text("Did you mean 'total'?")
    await person.type("Value", "{{ order.total }}")
    await person.is_told("No problems")

    await person.select("order")
    await person.mode("Value", "JSON")
    await person.type("Value", '{"total": ')
    await person.page.keyboard.press("ControlOrMeta+s")
    await person.is_told("Mend 'order' first")
    assert saved(workspace)["nodes"][0]["value"] == {"total": 3}
