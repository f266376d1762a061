"""Waits, Stop, Resume, Redo and earlier runs in the browser."""

from playwright.async_api import expect

from support.flows import effect, flow, node, tool, value


async def test_waits_are_answered_also_in_a_run_from_the_command_line(person, workspace):
    schema = {"type": "object", "properties": {"seats": {"type": "integer", "minimum": 1}}}
    nodes = [
        node("ask", "ask", prompt="How many?", schema=schema),
        node("gate", "approval", prompt="Book {{ ask.seats }}?"),
    ]
    workspace.save(flow(nodes, "start > ask > gate:approved > end"))
    run = workspace.cli("run", "main")["run_id"]
    await person.open("main")
    await person.press("Run")
    await person.page.get_by_role("tab", name="History").click()
    await person.panel.get_by_role("button", name="waiting").click()
    await person.sees_node("ask", "waiting")
    await person.type("Seats", "0")
    await person.press("Send answer")
    await person.is_told("answer.seats")
    await person.type("Seats", "2")
    await person.press("Send answer")
    await person.is_told("Book 2?")
    await person.press("Approve")
    await expect(person.field("Result")).to_have_text('{"seats": 2}')
    assert workspace.cli("runs", "show", run)["status"] == "succeeded"

    run = workspace.cli("run", "main")["run_id"]
    await person.go_to_tab("History")
    await person.panel.get_by_role("button", name="waiting").click()
    await person.sees_node("ask", "waiting")
    workspace.cli("resume", run, "--answer", '{"seats": 3}')
    await person.is_told("Book 3?")
    await person.sees_node("ask", "succeeded")


async def test_a_run_is_resumed_redone_and_stopped(person, workspace):
    shaky = tool("shaky", "unreliable", {"label": "shaky"})
    workspace.save(
        flow([effect("once"), shaky, value("last", "old"), node("nap", "sleep", seconds=0)])
    )
    await person.open("main")
    await person.run()
    await person.sees_node("shaky", "failed")
    await person.is_told("shaky is unreachable")
    await person.press("Resume")
    await expect(person.field("Result")).to_have_text("old")

    await person.select("last")
    await person.type("Value", "new")
    await person.page.get_by_role("tab", name="Run").click()
    await person.press("Redo from here")
    await expect(person.field("Result")).to_have_text("new")
    assert workspace.effects == ["once", "shaky", "shaky"]

    await person.select("nap")
    await person.type("Seconds", "600")
    await person.press("Run")
    await person.sees_node("nap", "running")
    await person.page.reload()
    await person.sees_run("running")
    await expect(person.node("end")).to_be_in_viewport(ratio=1)
    await person.press("Stop")
    await person.sees_run("cancelled")
    await person.sees_node("nap", "stopped")
