"""The studio in a real browser, used as a person uses it."""

import os
import re
import shutil
import subprocess
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import pytest
from filelock import FileLock
from platformdirs import user_cache_path
from playwright.async_api import async_playwright, expect

from .forking import ADDRESS

# The shell is the same engine without a browser's own windows, which cost each test two seconds.
BROWSERS = (
    *("chromium-headless-shell", "chrome-headless-shell", "chromium", "chromium-browser"),
    *("google-chrome", "google-chrome-stable", "chrome"),
)
FLAGS = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *("--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"),
]
_KEYS_TYPED = 6
AXE = "axe-core@4.14.2"
expect.set_options(timeout=20_000)


@contextmanager
def serving(command, folder, *args):
    """The studio's address, with its key."""
    arguments = [str(command), "--no-browser", "--port", "0", *args]
    with subprocess.Popen(arguments, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            while not (address := ADDRESS.search(said)):
                line = process.stderr.readline()
                assert line, said
                said += line
            yield address[0]
        finally:
            process.terminate()
            rest = process.communicate(timeout=30)[1]
    assert "Traceback" not in rest, rest


@asynccontextmanager
async def launched_browser(*flags):
    path = next(filter(None, map(shutil.which, BROWSERS)), None)
    if path is None:
        advice = "Browser tests need Chromium or Chrome on PATH: try `apt install chromium`."
        (pytest.fail if os.environ.get("CI") else pytest.skip)(advice)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, args=[*FLAGS, *flags])
        yield browser
        await browser.close()


@asynccontextmanager
async def new_page(context):
    """It must not throw, nor ask anything of another host. What it leaves behind is cleared."""
    before = context.pages
    # A whole browser allows this after any key, and the shell does not.
    await context.grant_permissions(["clipboard-write"])
    page = await context.new_page()
    faults, own = [], ("http://127.0.0.1:", "data:", "blob:")
    page.on("pageerror", faults.append)
    page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
    try:
        yield page
    finally:
        for opened in set(context.pages) - set(before):
            await opened.close()
        for kept in before:
            await kept.evaluate("localStorage.clear()")
        await context.clear_cookies()
        await context.clear_permissions()
    assert not faults


@asynccontextmanager
async def browsing(width=1600, height=900):
    async with launched_browser() as browser:
        context = await browser.new_context(viewport={"width": width, "height": height})
        async with new_page(context) as page:
            yield page


@asynccontextmanager
async def warm_context(port):
    """Its pages on this port share a process, which compiles the studio's scripts only once."""
    # A page lives too briefly to repay the optimising compilers.
    compilers = "--js-flags=--no-maglev --no-turbofan --no-enable-lazy-source-positions"
    async with launched_browser(compilers, "--process-per-site") as browser:
        context = await browser.new_context(
            viewport={"width": 1600, "height": 900}, reduced_motion="reduce"
        )
        keeper = await context.new_page()
        await keeper.route("**", lambda route: route.fulfill(content_type="text/html", body=""))
        await keeper.goto(f"http://127.0.0.1:{port}/")
        await keeper.unroute_all()
        yield context


def _axe_source():
    folder = Path(os.environ.get("WIREWORK_CACHE") or user_cache_path("wirework")) / AXE
    folder.mkdir(parents=True, exist_ok=True)
    script = folder / "node_modules/axe-core/axe.min.js"
    with FileLock(folder / "install.lock"):
        if not script.is_file():
            subprocess.run(
                ["npm", "install", "-s", "--no-audit", "--prefix", folder, AXE], check=True
            )
    return script.read_text(encoding="utf-8")


async def assert_accessible(page):
    """axe-core must find nothing serious or critical on the page as it is now."""
    if not await page.evaluate("'axe' in window"):
        await page.evaluate(_axe_source())
        # A toast that is half-way through fading has a contrast that nobody reads it at.
        still = "*, ::before, ::after { transition: none !important; animation: none !important }"
        await page.add_style_tag(content=still)
    found = await page.evaluate("axe.run({ resultTypes: ['violations'], preload: false })")
    serious = [
        f"{rule['id']}: {node['html'][:160]} {node['failureSummary']}"
        for rule in found["violations"]
        for node in rule["nodes"]
        if node["impact"] in ("serious", "critical")
    ]
    assert not serious, "\n".join(serious)


class Person:
    def __init__(self, page, address):
        self.page, self.address = page, address
        self.panel = page.get_by_role("tabpanel")

    async def visit(self, path="/"):
        await self.page.goto(self.address.replace("/?", f"{path}?"))

    async def open(self, flow_id):
        await self.visit(f"/flows/{flow_id}")
        await expect(self.node("start")).to_be_visible()

    async def create(self, name):
        await self.visit()
        await self.press("New flow")
        await self.page.get_by_label("Name", exact=True).fill(name)
        await self.page.keyboard.press("Enter")
        await expect(self.node("start")).to_be_visible()

    async def name(self, title, id):
        await self.type("Title", title)
        await self.type("ID", id)
        await self.page.keyboard.press("Enter")
        await expect(self.node(id)).to_have_count(1)

    async def add_field(self, name, to="Add a field"):
        """The focus goes to the new field's name by itself."""
        await self.panel.get_by_role("button", name=to, exact=True).first.click()
        await expect(self.panel.locator('[aria-label="Field name"]:focus')).to_have_count(1)
        namesakes = self.panel.get_by_role("button", name=f"Remove {name}", exact=True)
        count = await namesakes.count()
        await self.page.keyboard.insert_text(name)
        await self.page.keyboard.press("Enter")
        await expect(namesakes).to_have_count(count + 1)

    async def go_to_tab(self, name):
        await self.page.get_by_role("tab", name=name).click()

    def node(self, key):
        return self.page.locator(f'.react-flow__node[data-id="{key}"]')

    def field(self, label):
        return self.panel.get_by_label(label, exact=True)

    async def press(self, name):
        await self.page.get_by_role("button", name=name, exact=True).click()

    async def type(self, field, text):
        await (self.field(field) if isinstance(field, str) else field).click()
        await self.page.keyboard.press("ControlOrMeta+a")
        # Each key is an edit, so the bulk of a long text is put in at once.
        if bulk := text[:-_KEYS_TYPED]:
            await self.page.keyboard.insert_text(bulk)
        await self.page.keyboard.type(text[-_KEYS_TYPED:])

    async def drag(self, start, end):
        await self.page.mouse.move(*start)
        await self.page.mouse.down()
        # A drag begins only once the pointer has moved a little.
        await self.page.mouse.move(start[0] + 3, start[1])
        await self.page.mouse.move(*end, steps=6)
        await self.page.mouse.up()

    async def point(self, part, across=0.5, down=0.5):
        box = await part.bounding_box()
        return box["x"] + box["width"] * across, box["y"] + box["height"] * down

    async def add(self, type, at, id=None):
        item = self.page.locator(f'[data-node-type="{type}"]')
        await item.scroll_into_view_if_needed()
        await self.drag(await self.point(item), at)
        await expect(self.field("ID")).to_have_value(type)
        if id:
            await self.type("ID", id)
            await self.page.keyboard.press("Enter")
        await expect(self.node(id or type)).to_be_visible()

    async def pick(self, name):
        """From the list that is open."""
        await self.page.get_by_role("dialog").get_by_role("combobox").fill(name)
        await self.page.get_by_role("dialog").get_by_text(name, exact=True).first.click()

    async def choose_tool(self, name):
        await self.press("Choose a tool")
        await self.pick(name)
        await expect(self.field("Tool")).to_have_value(name)

    async def mode(self, label, mode):
        button = self.field(f"{label} modes").get_by_role("button", name=mode)
        await button.click()
        await expect(button).to_have_attribute("aria-pressed", "true")

    async def append(self, type):
        await self.page.locator(f'[data-node-type="{type}"]').click()
        await expect(self.field("ID")).to_have_value(re.compile(rf"^{type}(_\d+)?$"))

    def wire_between(self, source, target, handle="out"):
        return self.page.locator(f'.react-flow__edge[data-id="{source}>{handle}>{target}"]')

    async def wire(self, source, target, handle="out", drawn=True):
        start = self.node(source).locator(f'[data-handleid="{handle}"]')
        inlet = "role" if handle.startswith("socket:") else "in"
        end = self.node(target).locator(f'[data-handleid="{inlet}"]')
        await self.drag(await self.point(start), await self.point(end))
        if drawn:
            await expect(self.wire_between(source, target, handle)).to_have_count(1)

    async def select(self, key):
        await self.node(key).locator(".title").first.dblclick()
        await expect(self.field("ID")).to_have_value(key)

    async def save(self):
        await self.page.keyboard.press("ControlOrMeta+s")
        await self.sees_save_status("Saved")

    async def sees_save_status(self, status):
        await expect(self.page.get_by_label("Save status")).to_have_text(status)

    async def sees_run(self, status):
        await expect(self.field("Run status")).to_have_text(status)

    async def sees_node(self, key, status):
        await expect(self.node(key).locator("> *")).to_have_attribute("data-status", status)

    async def is_told(self, words):
        await expect(self.page.get_by_text(words).first).to_be_visible()

    async def run(self, **inputs):
        await self.press("Run")
        for label, text in inputs.items():
            await self.type(label, text)
        await self.press("Start run")
