"""What the editor's buttons and shortcuts do."""

import asyncio
import json
from contextlib import suppress

from ...runtime.flow.errors import Refused
from .tab import Tab


async def perform(tab: Tab, command: str, subject: str = "") -> None:
    """`subject` is the id of the node, wait, run or version that the command is about."""
    editor, draft, runs = tab.editor, tab.editor.draft, tab.runs
    match command:
        case "save":
            editor.require_well_typed()
            await asyncio.to_thread(draft.save)
        case "undo" | "redo" | "revert":
            editor.forms.mistyped.clear()
            {"undo": draft.undo, "redo": draft.redo, "revert": draft.revert}[command]()
        case "refresh":
            editor.refresh()
            await runs.refresh()
            await runs.list_runs()
        case "catch_up":
            # Nobody asked, so a run that has been deleted meanwhile is not worth a message.
            with suppress(Refused):
                await runs.refresh()
        case "tidy":
            editor.gesture({"op": "tidy"})
            tab.requests["fit"] = True
        case "inspect":
            tab.inspect(subject)
        case "enter":
            tab.inspect(editor.selected)
            tab.requests["focus"] = ""
        case "mend":
            node, setting = json.loads(subject)
            tab.inspect(node)
            tab.requests["focus"] = editor.field_of(setting)
            if not node and setting.startswith("triggers"):
                tab.panel = "triggers"
        case "pin":
            editor.toggle_pin(subject or editor.selected)
        case "settings" | "problems" | "versions":
            tab.panel = command
        case "compare":
            tab.version = "" if tab.version == subject else subject
        case "restore":
            editor.forms.mistyped.clear()
            draft.restore(subject)
        case "add_trigger":
            tab.triggers.add(subject)
        case "switch_on" | "switch_off":
            await tab.triggers.switch(subject, on=command == "switch_on")
        case "chat" | "snippets" | "triggers":
            if not tab.panel:
                tab.requests["fit"] = True
            tab.panel = command
        case "follow_run":
            await runs.open(subject)
        case "close":
            tab.panel = ""
        case "history":
            await runs.list_runs()
            tab.panel = "history"
        case _:
            await _perform_in_run_panel(tab, command, subject)


async def _run(tab: Tab) -> None:
    """A refusal leads to where it can be mended: the flow's problems, or else the input."""
    # Text that is not a value yet is in neither place.
    tab.editor.require_well_typed()
    try:
        await tab.runs.start()
    except Refused:
        tab.runs.open_form()
        if tab.editor.header().errors:
            tab.panel = "problems"
        raise


async def _perform_in_run_panel(tab: Tab, command: str, subject: str) -> None:
    runs, was_in_view = tab.runs, tab.panel == "run"
    match command:
        case "run" | "show_run":
            tab.panel = "run"
            if not (was_in_view or runs.has_input):
                tab.requests["fit"] = True
                # A run that is in view, such as a chat's, would keep the form folded.
                if command == "run":
                    runs.open_form()
            elif command == "run":
                await _run(tab)
        case "run_alone" if (node := subject or tab.editor.selected) in tab.editor.draft.flow.nodes:
            await runs.start_alone(node)
            tab.panel = "run"
        case "open_run":
            await runs.open(subject)
            if not tab.panel:
                tab.requests["fit"] = True
            tab.panel = "run"
        case "open_step":
            runs.opened, runs.back = "" if runs.opened == subject else subject, 0
        case "earlier" | "later":
            runs.back += 1 if command == "earlier" else -1
        case "go_to_pass" if runs.trace and subject.isdecimal():
            total = len(runs.trace.steps.get(runs.opened, ()))
            runs.back = total - min(max(int(subject), 1), total)
        case "pin_step":
            runs.pin(subject)
        case "approve" | "reject":
            await runs.answer(subject, approved=command == "approve")
        case "fork":
            await runs.fork(subject)
            tab.panel = "run"
        case "resume":
            await runs.resume()
        case "cancel":
            await runs.cancel()
        case _:
            pass
