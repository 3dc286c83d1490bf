"""Puts a wait into words for the person who waits. It is pure. Markup escapes whatever is formatted into it."""

import math
from datetime import datetime, timedelta, timezone

from markupsafe import Markup

from .wait import Allowance, Wait

NO_ROOM = "All machines are in use. Your server starts when there is room."
OPENINGS = {
    "": "Your server has a machine, and is starting.",
    "Unschedulable": "A new machine is being started for your server.",
    "QuotaExceeded": "A limit on what may run at once is reached. Your server starts when there is room under it.",
    "BudgetExhausted": "The budget for your server is used up.",
    "QueueHeld": "An administrator has paused the start of new servers. Yours starts when that ends.",
    "WaitingForPreemption": "Room is being made for your server.",
    "WaitingForVolume": "Your server has a machine, and waits for its storage.",
    "WaitingForDevice": "Your server has a machine, and waits for its devices.",
    "WaitingForNode": "The machine for your server is being made ready.",
    "WaitingForGang": "Your server waits for the others that must start with it.",
    "PoolAtMaximum": NO_ROOM,
    "AutoscalingDisabled": NO_ROOM,
    "NoMatchingPool": "No machine that suits your server is in service now.",
}
OTHERWISE = "Your server waits for something that it needs, such as its storage. If this lasts, tell your administrator."
RESOURCES = {"cpu": "CPU", "memory": "memory", "ephemeral-storage": "disk space", "pods": "servers", "applications": "servers"}
BYTES = ("memory", "ephemeral-storage")
FLAVOR = "flavor.tidemark.dev/"


def local_time(time: datetime) -> Markup:
    """Reads like "at 09:05" or "on Monday 4 January at 09:05" once tidemark-time.js has it, and is in UTC until then."""
    utc = time.astimezone(timezone.utc)
    return Markup('<tidemark-time datetime="{:%Y-%m-%dT%H:%M:%SZ}">on {:%Y-%m-%d at %H:%M} UTC</tidemark-time>').format(utc, utc)


def waiting(wait: Wait, now: datetime) -> Markup:
    sentences = [_full_limit(wait) if wait.queue else OPENINGS.get(wait.reason, OTHERWISE)]
    if wait.troubled:
        sentences.append("New machines are slow to come at the moment.")
    elif wait.due and wait.due > now:
        # Only minutes are shown, and the minute that has begun would read as past.
        minute = (wait.due + timedelta(seconds=59)).replace(second=0, microsecond=0)
        sentences.append(Markup("It is due {}.").format(local_time(minute)))
    elif wait.due:
        sentences.append("It is taking longer than usual.")
    if wait.place:
        sentences.append("You are first in line." if wait.place == 1 else f"You are number {wait.place} in line.")
    return Markup(" ").join([*sentences, *map(_budget, wait.budgets)])


def refusal(wait: Wait) -> Markup:
    if wait.not_before:
        sentences = [Markup("Your server cannot start, because its budget is used up.")]
        spent = [budget for budget in wait.budgets if budget.left_hours == 0]
        return Markup(" ").join(sentences + ([*map(_budget, spent)] or [Markup("Try again {}.").format(local_time(wait.not_before))]))
    advice = "Choose a smaller server, or ask your administrator."
    if wait.reason == "QuotaExceeded":
        cause = f"it asks for more {_resources(wait)} than {_limit(wait)} allows at all"
    elif wait.reason == "Blocked":
        cause, advice = "it is not allowed here as it is set up", "Ask your administrator."
    else:
        cause, advice = "no machine here suits it", "Choose another kind of server, or ask your administrator."
    detail = f" The scheduler says: {wait.message}" if wait.message else ""
    return Markup("Your server cannot start, because {}. {}{}").format(cause, advice, detail)


def _full_limit(wait: Wait) -> str:
    limit = _limit(wait)
    cure = "when another of your servers or jobs stops" if wait.user else "when others stop"
    return f"{limit[0].upper()}{limit[1:]} has too little {'room' if _counts(wait) else _resources(wait)} left. Your server starts {cure}."


def _counts(wait: Wait) -> bool:
    return _resources(wait) in ("servers", "resources")


def _limit(wait: Wait) -> str:
    if wait.user:
        return "your own limit"
    if wait.group and wait.group != "*":
        return f"the limit of your group {wait.group}"
    return "the limit that everyone shares" if wait.queue == "root" else f"the shared limit of {wait.queue.removeprefix('root.')}"


def _resources(wait: Wait) -> str:
    return " and ".join(dict.fromkeys(map(_resource, wait.short))) or "resources"


def _resource(name: str) -> str:
    if name.startswith(FLAVOR):
        return f"{name.removeprefix(FLAVOR)} GPU"
    return "GPU" if name.endswith("/gpu") else RESOURCES.get(name, name)


def _budget(budget: Allowance) -> Markup:
    size, unit = (2**30, f"GiB-hours of {_resource(budget.resource)}") if budget.resource in BYTES else (1, "")
    unit = unit or ("server-hours" if budget.resource == "pods" else f"{_resource(budget.resource)}-hours")
    if budget.hours == 0:
        return Markup("{} no {} at all.").format("You have" if budget.own else "The shared budget has", unit)
    left, whole = _figure(budget.left_hours / size), _figure(budget.hours / size)
    figures = f"You have {left} of your {whole} {unit} left" if budget.own else f"The shared budget has {left} of its {whole} {unit} left"
    return Markup("{}, and {} {}.").format(figures, "that renews" if budget.renews else "the budget ends", local_time(budget.end))


def _figure(hours: float) -> str:
    """Rounds down, so that it never promises more than there is."""
    if 0 < hours < 0.1:
        return "under 0.1"
    return f"{math.floor(hours):,}" if hours >= 100 else f"{math.floor(hours * 10 + 1e-9) / 10:g}"
