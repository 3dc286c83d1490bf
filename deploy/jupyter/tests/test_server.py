import asyncio
import json
import random

import pytest

from tidemark_jupyter.server import tabs as tabs_module
from tidemark_jupyter.server.board import STOPPING_SECONDS, Board, Notice, Posting
from tidemark_jupyter.server.tabs import Tabs


def posting(name="a", keeps=1, stopping=False):
    return Posting(Notice(name, "Idle", "It is idle.", 100, 3600, keeps), stopping, 30)


def test_a_notice_counts_down_and_lapses():
    board = Board()
    board.post(posting(), 1000)
    assert board.view(1029)["secondsLeft"] == 71
    assert board.view(1030) is None
    assert not board.keep("a", 1030)


def test_a_press_outlasts_a_lapse_and_calls_off_that_stop_only():
    board = Board()
    board.post(posting(), 0)
    assert not board.keep("other", 1)
    assert board.keep("a", 1)
    assert not board.post(posting(stopping=True), 500)
    assert board.kept == "a"
    assert board.post(posting("b", keeps=0, stopping=True), 501)
    assert board.kept == ""


def test_a_press_that_was_not_counted_holds_for_the_notice_that_replaces_its_own():
    board = Board()
    board.post(posting(keeps=2), 0)
    assert board.keep("a", 1)
    board.post(posting("b", keeps=2), 2)
    assert board.kept == "b"
    board.post(posting("c", keeps=1), 3)
    assert board.kept == ""


def test_a_stop_that_does_not_come_is_forgotten():
    board = Board()
    assert board.post(Posting(stopping=True), 0)
    assert board.view(1)["phase"] == "stopping"
    assert board.view(STOPPING_SECONDS) is None


@pytest.mark.parametrize("seed", range(20))
def test_a_press_counts_only_where_the_culler_will_hear_of_it(seed):
    dice, board, now, last, promised = random.Random(seed), Board(), 0, Posting(), ""
    for _ in range(300):
        now += dice.choice([0, 1, 40])
        name = dice.choice("ab")
        if dice.random() < 0.5:
            last = dice.choice([Posting(), posting(name, dice.randrange(2), dice.random() < 0.3)])
            promised = last.notice.id if promised and last.notice and last.notice.keeps_left else ""
            assert board.post(last, now) == (last.stopping and not promised)
            board.close()
        elif board.keep(name, now):
            assert (last.notice.id, last.notice.keeps_left) == (name, 1)
            assert promised or not last.stopping
            promised = name
        assert board.kept == promised


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "not JSON"),
        (b"\xff", "not JSON"),
        (b"[" * 10000, "not JSON"),
        (b" " * 20000, "at most 16384 bytes"),
        (b"[]", "the body must be a JSON object"),
        (b'{"notice": 1}', "notice must be a JSON object"),
        (b'{"notice": {}}', "id is missing"),
        (b'{"notice": {"id": "a", "secondsLeft": NaN}}', "secondsLeft must be a number"),
        (b'{"stopping": "yes"}', "stopping must be true or false"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_is_named(body, cause):
    with pytest.raises(ValueError, match=cause):
        Posting.parse(body)


def test_a_posting_is_read_or_refused_whatever_its_values():
    dice, values, read = random.Random(1), [None, None, True, -1, 1.5, 10**400, float("inf"), "", "a", "\ud800", [], {}], 0
    for _ in range(3000):
        notice = {"id": "a", dice.choice(["id", "cause", "reason", "secondsLeft", "keepsLeft", "new"]): dice.choice(values)}
        try:
            parsed = Posting.parse(json.dumps({"notice": notice, "validSeconds": 5}).encode())
        except ValueError:
            continue
        board, read = Board(), read + 1
        board.post(parsed, 0)
        assert json.dumps(board.view(1), allow_nan=False, ensure_ascii=False).encode()
    assert read > 1000


def stop_with_two_tabs(act):
    async def play():
        tabs, heard = Tabs(), []
        names = [tabs.join(heard.append), tabs.join(heard.append)]
        answer = asyncio.ensure_future(tabs.post(posting(stopping=True)))
        await asyncio.sleep(0)
        await act(tabs, names, heard[-1]["save"], answer)
        return await asyncio.wait_for(answer, 60), tabs.keep("a")

    return asyncio.run(play())


def test_the_answer_waits_for_every_tab(monkeypatch):
    monkeypatch.setattr(tabs_module, "SAVE_SECONDS", 3600)

    async def act(tabs, names, save, answer):
        assert [tabs.claim(name, "x.txt") for name in names] == [True, False]
        tabs.saved(names[0], save)
        tabs.saved(names[1], "an earlier save")
        for _ in range(10):
            await asyncio.sleep(0)
        assert not answer.done()
        tabs.leave(names[1])

    assert stop_with_two_tabs(act) == ("", False)


def test_a_silent_tab_does_not_hold_up_the_stop(monkeypatch):
    monkeypatch.setattr(tabs_module, "SAVE_SECONDS", 0.01)
    assert stop_with_two_tabs(lambda *_: asyncio.sleep(0)) == ("", False)


def test_a_press_during_the_save_still_counts(monkeypatch):
    monkeypatch.setattr(tabs_module, "SAVE_SECONDS", 3600)

    async def act(tabs, *_):
        tabs.keep("a")

    assert stop_with_two_tabs(act) == ("a", True)
