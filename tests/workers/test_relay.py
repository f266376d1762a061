"""What the relay makes of messages that are lost, sent twice or come too late."""

import random
import tracemalloc

import orjson
import pytest

from support.model import streamed
from wirework.runtime.flow.events import CallUsage, Event, Result, Wait
from wirework.runtime.workers import telling
from wirework.runtime.workers.hearing import AsOneStretch, Hearing
from wirework.runtime.workers.telling import Batch, Teller


def event(type, node=None, **details):
    return Event(type, "r", "main", node, node, **details)


def writing(text):
    pieces = [event("text", "bot", text=letter) for letter in text]
    return [event("run_started"), event("node_started", "bot"), *pieces]


def told(events, stretch=3, teller=None):
    teller = teller or Teller()
    for each in events:
        teller.add(each, stretch)
    return teller


def sent(teller):
    return [Batch(*orjson.loads(orjson.dumps(tuple(batch)))) for batch in teller.news()[0]]


def listening(since=0):
    events = []
    return Hearing(AsOneStretch(events.append), since), events


def ask(teller, hearing):
    teller.want("r", hearing.heard)
    return [hearing.take(batch) for batch in sent(teller)]


def test_events_arrive_as_they_were():
    given = [
        event("run_started"),
        event("node_started", "a", input={"a": [1, None]}, settings={"value": ""}),
        event("usage", "a", usage=CallUsage(1, 2, 3, 0.5, "mock/chat")),
        event("tool_call", "a", call={"id": "1", "name": "add", "args": {}}),
        event("wait", "a", wait=Wait("w", "a", "ask", "?", {}, "a/:ask", 5.0)),
        event("node_finished", "a", output=False, ports=("yes",), replayed=True),
    ]
    hearing, events = listening()
    ask(told(given), hearing)
    assert events == given[1:]


def test_only_the_stop_is_sent_of_a_run_that_nobody_follows():
    teller = told(writing("abc"))
    assert not teller.has_news
    teller.add(event("run_finished", result=Result("r", "succeeded", "abc")), 4)
    assert teller.news() == ([], ["r"])


@pytest.mark.parametrize("seed", range(20))
def test_whatever_is_lost_or_repeated_each_event_comes_once_and_in_order(seed):
    chance, given = random.Random(seed).random, writing("The quick brown fox jumps over a dog")
    teller, (hearing, events) = Teller(), listening()
    for each in given:
        teller.add(each, 3)
        if chance() < 0.2:
            teller.want("r", hearing.heard)
        for batch in sent(teller) if chance() < 0.5 else ():
            for _ in range(int(3 * chance())):
                hearing.take(batch)
    ask(teller, hearing)
    assert events == given[1:]


def test_a_text_is_begun_again_on_another_worker_and_the_one_before_is_ignored():
    done = event("node_finished", "a", output=1)
    replayed = event("node_finished", "a", output=1, replayed=True)
    (start, *rest), (hearing, events) = writing("Hal"), listening()
    ask(first := told([start, done, *rest]), hearing)
    ask(told([start, replayed, *writing("Whole")[1:]], stretch=5), hearing)
    for batch in sent(told(writing("f")[2:], teller=first)):
        hearing.take(batch)
    assert streamed(events) == "Whole"
    assert [each for each in events if each.node != "bot"] == [done]


def test_the_stretch_before_an_answer_is_not_told_again():
    hearing, events = listening(since=4)
    assert ask(told(writing("Name?")), hearing) == events == []


def test_a_text_whose_beginning_is_gone_is_left_out(monkeypatch):
    monkeypatch.setattr(telling, "_MOST_BYTES_KEPT", 500)
    ended = event("node_finished", "bot", output="x" * 100)
    hearing, events = listening()
    assert ask(told([*writing("x" * 100), ended]), hearing) == [True]
    assert events == [ended]


@pytest.mark.parametrize(("room", "first"), [(10_000, 0), (3500, 2)])
def test_large_events_go_a_batch_at_a_time_and_pile_up_only_so_far(monkeypatch, room, first):
    monkeypatch.setattr(telling, "_BYTES_A_BATCH", 1000)
    monkeypatch.setattr(telling, "_MOST_BYTES_KEPT", 500)
    monkeypatch.setattr(telling, "_MOST_BYTES_UNSENT", room)
    teller, (hearing, events) = told([event("run_started")]), listening()
    ask(teller, hearing)
    large = [event("node_finished", f"n{number}", output="x" * 1000) for number in range(5)]
    told(large, teller=teller)
    while teller.has_news:
        [batch] = sent(teller)
        assert hearing.take(batch) and len(batch.events) == 1
    assert events == large[first:]


def test_neither_the_stop_nor_the_next_stretch_overtakes_a_backlog(monkeypatch):
    monkeypatch.setattr(telling, "_BYTES_A_BATCH", 1000)
    teller, (hearing, events) = told([event("run_started")]), listening()
    ask(teller, hearing)
    large = [event("node_finished", f"n{number}", output="x" * 1000) for number in range(3)]
    told([*large, event("run_finished", result=Result("r", "waiting"))], teller=teller)
    told([event("run_started"), later := event("node_started", "next")], 9, teller)
    while teller.has_news:
        batches, stopped = teller.news()
        assert all(hearing.take(Batch(*orjson.loads(orjson.dumps(tuple(b))))) for b in batches)
        assert not stopped or large[-1] in events
    assert events == [*large, later]


def test_a_kept_event_takes_no_more_room_than_its_bytes():
    events = writing("x" * 200)
    tracemalloc.start()
    try:
        teller = told(events)
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 100_000 and not teller.has_news
