"""The rules that all platforms share."""

import pytest

from support.flows import node, value
from support.platforms.bots import GATED, NOTES, reaches
from support.workspace import until
from wirework.runtime import Project
from wirework.runtime.channels.approvals import ALREADY_CLOSED, CLOSED
from wirework.runtime.channels.reception import NOT_TAKEN
from wirework.runtime.channels.replies import CANCELLED, FAILED
from wirework.runtime.channels.splitting import split
from wirework.runtime.channels.turns import ONLY_TEXT
from wirework.runtime.chat import HOLDING_REPLY
from wirework.runtime.runs import live
from wirework.runtime.store import channels


async def test_one_conversation_is_in_order_and_holds_no_other_up(bot, platform, workspace):
    bot.configure(allow="*")
    workspace.write("tools/notes.py", NOTES)
    bot.runs([node("hold", "tool", tool="hold", args={"text": "{{ input }}"})])
    async with bot.serving():
        for number in range(5):
            await platform.say(str(number))
        await platform.say("other", platform.STRANGER)
        await platform.heard(1, platform.STRANGER)
        assert len(platform.posts) == 1
        workspace.write("tools/go", "")
        assert await platform.heard(5) == list("01234")


async def test_the_next_message_answers_a_question(bot, platform):
    age = node("age", "ask", prompt="Age?", schema={"type": "integer"})
    name = node("name", "ask", prompt="Name?")
    bot.runs([node("hi", "say", text="Hi."), age, name, value("both", "{{ name }}: {{ age + 1 }}")])
    async with bot.serving() as project:
        for text in ("hello", "old"):
            await platform.say(text)
        await platform.say("41", file=("id.txt", b"41", 2))
        for text in ("41", "Ada"):
            await platform.say(text)
        hi, asked, misfit, *rest = await platform.heard(6)
        assert len(await project.runs()) == 1
    assert (hi, asked, rest) == ("Hi.", "Age?", [ONLY_TEXT, "Name?", "Ada: 42"])
    assert misfit.startswith("That does not fit.") and "integer" in misfit


async def test_in_a_group_only_the_asked_person_answers(bot, platform):
    bot.configure(allow=int(platform.GROUP))
    bot.runs([node("ask", "ask", prompt="{{ input }}?"), value("both", "{{ input }} {{ ask }}")])
    async with bot.serving():
        for text, sender in (("a", platform.ADA), ("b", platform.STRANGER), ("c", platform.ADA)):
            await platform.say(text, sender, group=True, mention=True)
        assert await platform.heard(3, chat=platform.GROUP) == ["a?", "b?", "a c"]
        await platform.say("in private", platform.STRANGER)
        assert "private" in (await platform.heard(1, platform.STRANGER))[0]


async def test_an_approval_that_is_answered_or_cancelled_elsewhere(bot, platform, workspace):
    bot.runs(*GATED)
    async with bot.serving(), Project(workspace.root) as elsewhere:
        await platform.say("first")
        card = await platform.card(platform.BOSS)
        approve = card.buttons["Approve"]
        await platform.heard(1)
        await elsewhere.resume((await elsewhere.waits())[0][0], answer=False)
        await until(lambda: card.text.endswith("Rejected elsewhere."))
        assert await platform.press(card, approve, platform.BOSS) == ALREADY_CLOSED
        await platform.say("second")
        card = await platform.card(platform.BOSS)
        await platform.heard(3)
        await elsewhere.cancel((await elsewhere.waits())[0][0])
        await until(lambda: card.text.endswith(CLOSED))
        assert await platform.heard(4) == [HOLDING_REPLY, "No", HOLDING_REPLY, CANCELLED]


async def test_an_approval_that_expires(bot, platform):
    bot.runs([GATED[0][0] | {"expires": 0.8}, *GATED[0][1:]], *GATED[1:])
    async with bot.serving():
        await platform.say("hello")
        await until(lambda: FAILED in [post.text for post in platform.posts_in(platform.ADA)])
        await until(
            lambda: all(post.text.endswith(CLOSED) for post in platform.posts_in(platform.BOSS))
        )
    assert not any(post.buttons for post in platform.posts)


async def test_a_button_answers_only_an_approval_of_its_channel(bot, platform):
    bot.runs([node("sure", "ask", prompt="Sure?", schema={"type": "boolean"})])
    async with bot.serving() as project:
        await platform.say("hello")
        await platform.heard(1)
        bot.runs(*GATED, id="other")
        await project.run("other", "x")
        waits = await project.waits()
        for forged in ["", "yes", *(f"yes {wait.id} {run}" for run, wait in waits)]:
            assert await platform.press(platform.posts[0], forged, platform.BOSS) == ALREADY_CLOSED
        assert len(waits) == 2 and await project.waits() == waits


async def test_an_approver_sees_all_of_a_long_request(bot, platform):
    bot.runs(
        [node("gate", "approval", prompt="{{ 'word ' * (input | int) }}last"), *GATED[0][1:]],
        *GATED[1:],
    )
    platform.blocked.add(platform.DEPUTY)
    async with bot.serving() as project:
        await platform.say("1000")
        card = await platform.card(platform.BOSS)
        assert "".join(await platform.heard(2, platform.BOSS)).count("word") == 1000
        await reaches(project, lambda channel: platform.DEPUTY in (channel.problem or ""))
        await platform.press(card, card.buttons["Reject"], platform.BOSS)
        await until(lambda: "last\n\nRejected by" in card.text)
        await platform.say("20000")
        card = await platform.card(platform.BOSS)
    assert card.text.endswith("in the file above.")
    assert platform.posts_in(platform.BOSS)[-2].file[1].count(b"word") == 20_000


async def test_a_sleeping_run_lets_the_conversation_go_on(bot, platform, monkeypatch):
    monkeypatch.setattr(live, "SHORTEST_PARKING_SECONDS", 0)
    monkeypatch.setattr(live, "POLL_SECONDS", 0.01)
    nap = node("nap", "sleep", seconds="{{ input | float }}")
    bot.runs([nap, value("up", "Slept {{ input }}")])
    async with bot.serving():
        for seconds in ("3600", "0.4"):
            await platform.say(seconds)
        assert await platform.heard(1) == ["Slept 0.4"]


async def test_a_failure_shows_nothing_and_a_resumed_run_still_replies(bot, platform, workspace):
    workspace.write("tools/notes.py", NOTES)
    bot.runs([node("read", "tool", tool="note", args={"name": "{{ input }}"})])
    async with bot.serving() as project:
        await platform.say("hello")
        assert await platform.heard(1) == [FAILED]
        workspace.write("tools/hello", "Mended.")
        await project.resume((await project.runs())[0].id)
        assert await platform.heard(2) == [FAILED, "Mended."]


async def test_a_flood_is_turned_away(bot, platform, workspace, monkeypatch):
    monkeypatch.setattr(channels, "MOST_QUEUED_A_THREAD", 2)
    workspace.write("tools/notes.py", NOTES)
    bot.runs([node("hold", "tool", tool="hold", args={"text": "{{ input }}"})])
    async with bot.serving() as project:
        await platform.say("0")
        await until(lambda: project.runs())
        for text in "12345":
            await platform.say(text)
        await until(lambda: not platform.unconfirmed)
        workspace.write("tools/go", "")
        assert (await platform.heard(3))[:3] == [NOT_TAKEN, "0", "1"]


async def test_nothing_of_an_erased_user_is_kept(bot, platform, workspace):
    bot.runs(*GATED)
    async with bot.serving() as project:
        await platform.say("very personal")
        card = await platform.card(platform.BOSS)
        await platform.card(platform.DEPUTY)
        await platform.heard(1)
        await project.memory.erase(f"telegram:help:{platform.ADA}", runs=True)
        await until(lambda: card.text.endswith(CLOSED))
    assert b"very personal" not in workspace.stored_bytes()


async def test_erasing_reaches_waiting_messages_and_cards_without_a_server(
    bot, platform, workspace
):
    bot.runs(*GATED)
    user = f"telegram:help:{platform.ADA}"
    async with bot.serving():
        await platform.say("very personal")
        await platform.card(platform.DEPUTY)
        await platform.heard(1)
        platform.is_down = True
        await platform.say("more personal")
        await until(lambda: not platform.unconfirmed)
    async with Project(workspace.root) as project:
        assert (await project.memory.export(user))["queued"][0]["text"] == "more personal"
        await project.memory.erase(user, runs=True)
    assert b"personal" not in workspace.stored_bytes()


async def test_what_is_said_in_private_is_not_recalled_in_a_group(bot, platform):
    recall = node("recall", "memory", action="recall", space="notes")
    keep = node("keep", "memory", action="remember", text="{{ input }}", space="notes")
    bot.runs([recall, keep, value("known", "Known: {{ recall | map(attribute='text') | join }}")])
    async with bot.serving() as project:
        for number, text in enumerate(("my illness", "my rash"), 1):
            await platform.say(text)
            in_private = await platform.heard(number)
            await platform.say(f"my lunch {number}", group=True, mention=True)
            in_group = await platform.heard(number, chat=platform.GROUP)
        assert in_private == ["Known:", "Known: my illness"]
        assert in_group == ["Known:", "Known: my lunch 1"]
        assert (await project.memory.erase(f"telegram:help:{platform.ADA}")).messages == 4


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (" \n ", []),
        ("one two\n\nthree four five", ["one two", "three four", "five"]),
        ("if a and b:\n  go()", ["if a and b:", "  go()"]),
        ("a" + " " * 30 + "b", ["a" + " " * 10, "b"]),
        ("😀" * 7, ["😀" * 6, "😀"]),
        ("&" * 7, ["&" * 6, "&"]),
    ],
)
def test_splitting(text, parts):
    assert list(split(text, 12, lambda part: part.replace("&", "&&"))) == parts
