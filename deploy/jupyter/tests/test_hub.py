import asyncio
import logging
import random
import subprocess
import sys
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace

import pytest
from jupyterhub.spawner import LocalProcessSpawner, SimpleLocalProcessSpawner
from traitlets.config import Config

from tidemark_jupyter.hub import configure, stops, waiting, words
from tidemark_jupyter.hub.pages import Pages
from tidemark_jupyter.hub.wait import Allowance, Wait

NOW = datetime(2030, 1, 7, 12, 0, tzinfo=timezone.utc)
LATER = NOW + timedelta(days=7)


def allowance(resource, hours, left, own=True):
    return (Allowance(resource, hours, left, own, LATER, renews=own),)


@pytest.mark.parametrize(
    ("wait", "text"),
    [
        (
            Wait("Unschedulable", due=NOW + timedelta(seconds=61), place=3),
            "It is due on 2030-01-07 at 12:02 UTC. You are number 3 in line.",
        ),
        (Wait("Unschedulable", due=NOW), "It is taking longer than usual."),
        (Wait("Unschedulable", troubled=True), "slow to come"),
        (Wait("QuotaExceeded", queue="root.a", user="ada", short=("nvidia.com/gpu",)), "Your own limit has too little GPU left."),
        (Wait("QuotaExceeded", queue="root.a", group="physics", short=("applications",)), "your group physics has too little room left."),
        (Wait("QuotaExceeded", queue="root", short=("cpu", "memory")), "everyone shares has too little CPU and memory left."),
        (Wait("SomethingNew"), "tell your administrator"),
        (Wait(budgets=allowance("nvidia.com/gpu", 20, 3.99)), "You have 3.9 of your 20 GPU-hours left, and that renews on 2030-01-14"),
        (Wait(budgets=allowance("cpu", 20, 0.01)), "You have under 0.1 of your 20 CPU-hours left"),
        (Wait(budgets=allowance("memory", 2**41, 2**30, own=False)), "has 1 of its 2,048 GiB-hours of memory left, and the budget ends"),
    ],
)
def test_words(wait, text):
    assert text in words.waiting(wait, NOW).striptags()


def test_names_stay_text():
    dice = random.Random(1)
    for _ in range(500):
        names = {field: dice.choice(["", "<b>{}%s"]) for field in ("message", "user", "group", "queue")}
        wait = Wait(dice.choice([*words.OPENINGS, "Blocked"]), short=("<b>",), budgets=allowance("<b>", dice.randrange(2), 0), **names)
        assert "<b>" not in words.waiting(wait, NOW) + words.refusal(wait)
        assert wait.message in str(waiting.CannotStart(words.refusal(wait))).replace("%%", "%")


def test_a_spent_budget_is_hopeless_only_if_it_renews_too_late():
    wait = Wait("BudgetExhausted", not_before=NOW)
    assert wait.is_hopeless(NOW - timedelta(seconds=1))
    assert not wait.is_hopeless(NOW + timedelta(seconds=1))


def test_a_stale_view_says_nothing():
    assert Wait.parse({"view": {"stale": True}, "never": True}) is None


def test_a_ticket_is_for_one_server_of_one_hub():
    ticket = stops.ticket_for(b"secret", "a/b", "c").encode()
    assert stops.holder_of(b"secret", ticket) == ("a/b", "c")
    for wrong in (ticket[:-1], b"", b"\xff|", b"2|", stops.ticket_for(b"other", "a/b", "c").encode()):
        assert stops.holder_of(b"secret", wrong) is None


def start_with(monkeypatch, answers, namesake=False):
    """Starts a spawner whose pod runs once the console has given these answers."""
    for name in ("FIRST_PAUSE_SECONDS", "CONFIRM_SECONDS"):
        monkeypatch.setattr(waiting, name, 0)

    class Kube:
        namespace, pod_name, start_timeout, handler, log, _log_name = "ns", "pod", 60, None, logging.getLogger(), "ada"

        async def start(self):
            annotations = {waiting.START_ANNOTATION: "earlier" if namesake else self._tidemark_start}
            pod = {"metadata": {"uid": "1", "annotations": annotations}, "spec": {"schedulerName": "tidemark"}}
            self.pod_reflector = SimpleNamespace(pods={"ns/pod": pod})
            for _ in range(100):
                await asyncio.sleep(0)
            return "address"

    async def wait_of(uid, log):
        answer = answers.pop(0) if answers else None
        if isinstance(answer, Exception):
            raise answer
        return answer

    spawner = type("Both", (waiting.ExplainsWaits, Kube), {"tidemark_console": SimpleNamespace(wait_of=wait_of)})()
    return asyncio.run(spawner.start())


def test_only_a_never_that_stands_and_is_about_this_pod_fails_it(monkeypatch):
    never = Wait("NoMatchingPool", never=True)
    with pytest.raises(waiting.CannotStart):
        start_with(monkeypatch, [never, never])
    assert start_with(monkeypatch, [never, Wait("Unschedulable"), never, None, never]) == "address"
    assert start_with(monkeypatch, [never, never], namesake=True) == "address"
    assert start_with(monkeypatch, [RuntimeError("a bug")]) == "address"


def test_configure_keeps_what_the_operator_has_set():
    c = Config()
    c.JupyterHub.spawner_class = "simple"
    c.JupyterHub.extra_handlers = [("/own", object)]
    c.JupyterHub.jinja_environment_options.update({"extensions": ["jinja2.ext.do"], "trim_blocks": True})
    configure(c)
    assert issubclass(c.JupyterHub.spawner_class, SimpleLocalProcessSpawner)
    assert c.JupyterHub.extra_handlers[0] == ("/own", object)
    assert c.JupyterHub.jinja_environment_options == {"extensions": ["jinja2.ext.do", Pages], "trim_blocks": True}
    with pytest.raises(ValueError, match="twice"):
        configure(c)
    configure(c := Config())
    assert issubclass(c.JupyterHub.spawner_class, LocalProcessSpawner)


@pytest.mark.parametrize("console", ["tidemark-console:8470", "http://user:secret@console", "http://console?token=secret"])
def test_a_wrong_address_is_refused_and_not_repeated(console):
    with pytest.raises(ValueError, match="console must be an address") as error:
        configure(Config(), console=console)
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(("side", "absent"), [("hub", ["jupyter_server", "jupyterlab"]), ("server", ["jupyterhub", "jupyterlab"])])
def test_neither_side_needs_the_other(side, absent):
    subprocess.run(
        [sys.executable, "-c", f"import sys; sys.modules.update(dict.fromkeys({absent})); import tidemark_jupyter.{side}"], check=True
    )
