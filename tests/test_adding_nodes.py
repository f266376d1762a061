"""The example package of docs/adding-nodes.md is installed, and does all that the page says."""

import re
import sys
import tomllib

import pytest

from support.editing import fields
from support.flows import flow, node, output, value
from support.workspace import REPOSITORY
from wirework.builder.sessions.shelf import palette
from wirework.builder.sessions.studio import Studio
from wirework.builder.sessions.tab import Tab
from wirework.runtime.catalog import installed_node_types

PAGE = (REPOSITORY / "docs/adding-nodes.md").read_text(encoding="utf-8")
SHOUT, PAY, TEST = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
PROJECT = tomllib.loads(re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1])["project"]


@pytest.fixture(autouse=True)
def installed(workspace, monkeypatch):
    [(group, entries)] = PROJECT["entry-points"].items()
    lines = [f"[{group}]", *(f"{name} = {module}" for name, module in entries.items())]
    workspace.write("site/shop-1.dist-info/entry_points.txt", "\n".join(lines))
    workspace.write("site/shop-1.dist-info/METADATA", "Name: shop\nVersion: 1\n")
    for name, source in {"__init__": "", "shout": SHOUT, "pay": PAY}.items():
        workspace.write(f"site/shop/{name}.py", source)
    monkeypatch.syspath_prepend(workspace.root / "site")
    monkeypatch.setenv("PYTHONPATH", str(workspace.root / "site"))
    installed_node_types.cache_clear()
    yield
    installed_node_types.cache_clear()
    for name in [name for name in sys.modules if name.partition(".")[0] == "shop"]:
        del sys.modules[name]


def paying(*routes, after="{{ pay.amount }}", **settings):
    nodes = [node("pay", "pay", **{"amount": 5} | settings), value("after", after)]
    return flow(nodes, *routes or ["start > pay:paid > after > end", "pay:declined > end"])


async def test_one_file_adds_a_node_to_palette_form_schema_and_checks(project, workspace):
    [group] = palette(project.catalog, "pay out")
    assert (group.label, [look.icon for look in group.looks]) == ("Shop", ["banknote"])

    workspace.save(paying())
    form = fields(Tab(Studio(project), "main").editor, "pay")
    assert (form["Amount"].required, form["Amount"].help) == (True, "How much to pay.")
    assert form["Ledger"].advanced

    assert "How much to pay." in workspace.command("schema", afresh=True).stdout

    def problems(document):
        return [(each.code, each.setting) for each in project.check(document)]

    assert problems(paying()) == problems(paying(limit="{{ input }}")) == []
    assert problems(paying(amount=-1)) == [("schema", "amount")]
    assert problems(paying(ledger="ledger.txt")) == [("schema", "ledger")]
    assert problems(paying(after="{{ pay.amuont }}")) == [("unknown_field", "value")]
    assert ("unknown_port", None) in problems(paying("start > pay:payed > after > end"))


def test_the_command_runs_it(workspace):
    workspace.save(flow([node("a", "shout")]))
    assert output(workspace.cli("run", "main", "--input", '"hey"', afresh=True)) == "HEY"


async def test_the_pages_own_test(tmp_path):
    exec(TEST, names := {})
    await names["test_a_large_payment_waits_for_a_person"](tmp_path)


async def test_a_replay_runs_the_pure_node_and_not_the_other(project, workspace, monkeypatch):
    nodes = [node("pay", "pay", amount=5), node("loud", "shout", text="paid")]
    workspace.save(flow(nodes, "start > pay:paid > loud > end", "pay:declined > end"))
    path = await project.tests.record((await project.run("main")).run_id)
    assert (await project.tests.replay(path)).difference is None
    assert len((workspace.root / "ledger.csv").read_text().splitlines()) == 1

    async def whisper(self, ctx):
        return self.text

    monkeypatch.setattr(project.catalog["shout"], "run", whisper)
    assert (await project.tests.replay(path)).difference.node == "loud"


def test_a_subclass_is_not_run_in_a_replay_unless_it_says_so():
    class Broadcast(installed_node_types()["shout"]):
        """It may have any effect."""

    assert Broadcast.in_replay == "recorded"
