"""The manual's examples work, its links lead somewhere, and it leaves nothing out."""

import ast
import json
import re
import runpy
import shlex
import subprocess
import sys
import tomllib

import pytest
import typer

from support.flows import flow, output, value
from support.manual import DOCS, PAGES, block, blocks, page
from support.model import model  # noqa: F401
from support.workspace import REPOSITORY
from wirework.builder.main import app
from wirework.runtime import Project
from wirework.runtime.config import Channel, Config, Endpoint, Options, Serving, TemporalOptions
from wirework.runtime.flow.services import Services
from wirework.runtime.server.api import create_api

COMMANDS = typer.main.get_command(app)
# What a node that is shown alone may read or name, though it is not there.
AROUND_A_NODE = {"unknown_node", "unknown_tool"}


def examples(language):
    found = [
        pytest.param(text, id=f"{path.stem}-{number}")
        for path in PAGES
        for number, text in enumerate(blocks(path, language), 1)
    ]
    assert found
    return found


def flow_around(node):
    if node["type"] == "memory" and "action" not in node:
        return flow([{"id": "bot", "type": "agent", "memory": node["id"]}, node], "start > bot")
    return flow([node], f"start > {node['id']}")


def subcommands(command):
    names = command.list_commands(None) if hasattr(command, "list_commands") else []
    return {name: command.get_command(None, name) for name in names}


def unknown_words(line):
    command, unknown = COMMANDS, []
    words = iter(re.findall(r"""'[^']*'|"[^"]*"|[^\s\[\]]+""", line.partition(" #")[0])[1:])
    for word in words:
        options = {name: option for option in command.params for name in option.opts}
        if word.startswith("--") and word in options:
            if not options[word].is_flag:
                next(words, None)
        elif word in subcommands(command):
            command = subcommands(command)[word]
        elif word in ("COMMAND", "...", "--help"):
            break
        elif word.startswith("--") or subcommands(command):
            unknown.append(word)
    return unknown


@pytest.mark.parametrize("text", examples("json"))
async def test_json_examples(text, tmp_path):
    is_json_lines = all(line[0] + line[-1] == "{}" for line in text.splitlines())
    documents = map(json.loads, text.splitlines() if is_json_lines else [text])
    (tmp_path / "tools").mkdir()
    for name in ("tutorial", "tools"):
        (tmp_path / f"tools/{name}.py").write_text(block(f"{name}.md", "python"), "utf-8")
    async with Project(tmp_path, durable=False) as project:
        for document in documents:
            if "format" in document:
                assert project.check(document) == []
            elif "type" in document:
                problems = project.check(flow_around(document))
                errors = [each for each in problems if each.severity == "error"]
                assert [each for each in errors if each.code not in AROUND_A_NODE] == []


@pytest.mark.parametrize("text", examples("toml"))
def test_toml_examples(text, tmp_path):
    if "project" not in tomllib.loads(text):  # else it is from a pyproject.toml
        (tmp_path / "wirework.toml").write_text(text, "utf-8")
        assert Config(Services(tmp_path)).options != Options()


@pytest.mark.parametrize("text", examples("python"))
def test_python_examples(text):
    tree = ast.parse(text)
    compile(tree, "example", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    tree.body = [each for each in tree.body if isinstance(each, ast.Import | ast.ImportFrom)]
    exec(compile(tree, "example", "exec"), {})


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_command_lines(path):
    typed = "".join(blocks(path, "sh|console")).replace("\\\n", "")
    lines = re.findall(r"(?:^|^\$ |uv run |\| |=\S+ )(wirework .*)", typed, re.MULTILINE)
    lines += re.findall(r"`(wirework\s[^`]*)`", page(path))
    assert {line: words for line in lines if (words := unknown_words(line))} == {}


def test_a_wrong_command_line_is_noticed():
    assert unknown_words("wirework runs lst") == ["lst"]
    assert unknown_words("wirework run a --set '--x' --thred t") == ["--thred"]


def test_every_command_is_listed():
    for name, command in subcommands(COMMANDS).items():
        rows = re.findall(rf"^\| [^|]*`wirework {name}\b[^|]*", page("cli.md"), re.MULTILINE)
        assert {name, *subcommands(command)} <= set(re.findall(r"[\w-]+", " ".join(rows)))


@pytest.mark.parametrize(
    ("table", "pages"),
    [
        (Options, ["projects.md"]),
        (Endpoint, ["projects.md"]),
        (Channel, ["channels.md"]),
        (Serving, ["http.md", "deploy.md"]),
        (TemporalOptions, ["cluster.md"]),
    ],
)
def test_every_setting_is_listed(table, pages):
    assert set(table.model_fields) <= set(re.findall(r"`\[?(\w+)", "".join(map(page, pages))))


async def test_every_route_is_listed(project):
    def unnamed(paths):
        return {re.sub(r"{\w+}", "{}", path) for path in paths}

    listed = re.findall(r"[` ](/[\w/{}.]+)", page("http.md"))
    assert unnamed(create_api(project).openapi()["paths"]) <= unnamed(listed)


def test_the_readme_lists_every_page():
    listed = re.findall(r"\(docs/([\w-]+\.md)\)", page(REPOSITORY / "README.md"))
    assert set(listed) == {path.name for path in DOCS.glob("*.md")}


def test_the_node_reference_is_up_to_date():
    assert page("nodes.md") == runpy.run_path(DOCS / "make_node_reference.py")["reference"]()


async def test_the_flow_example(project):
    document = json.loads(block("flows.md", "json"))
    assert project.check(document) == []
    assert output(await project.run(document, {"text": "Help"})) == "Please tell us more."


async def test_the_expression_examples(project):
    rows = re.findall(r"^\| `(.*\{[{%].*)` \| `(.*)` \|$", page("expressions.md"), re.MULTILINE)
    sources = [source.replace("\\|", "|") for source, _ in rows]
    assert len(rows) > 10
    assert output(await project.run(flow([value("a", sources)]))) == [
        json.loads(r) for _, r in rows
    ]


def test_the_python_example(workspace):
    workspace.cli("init")
    script = [sys.executable, "-c", block("python.md", "python")]
    assert subprocess.check_output(script, cwd=workspace.root) == b"succeeded Hello, World!\n"


def test_the_tutorial(workspace, model):  # noqa: F811
    workspace.write("tools/orders.py", block("tutorial.md", "python"))
    workspace.write("exported_flows/shop.json", block("tutorial.md", "json"))
    order = {"number": "A17"}
    model.script = [[("find_order", order)], [("refund", order)], "It is refunded."]
    lines = "".join(blocks("tutorial.md", "sh")).splitlines()
    done = [workspace.command(*shlex.split(line)[1:], afresh=True) for line in lines]
    assert [each.returncode for each in done] == [0, 0, 0, 3, 0, 0, 0, 0]
    assert (done[1].stdout, done[4].stdout) == ("Hello, World!\n", "It is refunded.\n")
    assert model.tool_results()[-1] == "Refunded 39 for A17."


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links(path):
    broken = []
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
        target = path.parent / name if name else path
        headings = (
            re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE) if anchor else []
        )
        anchors = ["", *(re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings)]
        broken += [] if target.exists() and anchor in anchors else [f"{name}#{anchor}"]
    assert broken == []
