"""How a pod stands, as the console's /api/v1/waits gives it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from dateutil.parser import isoparse


@dataclass(frozen=True)
class Allowance:
    resource: str
    hours: float
    left_hours: float
    own: bool
    end: datetime
    renews: bool


@dataclass(frozen=True)
class Wait:
    # It is empty for a pod that has a node.
    reason: str = ""
    never: bool = False
    message: str = ""
    not_before: datetime | None = None
    place: int = 0
    length: int = 0
    due: datetime | None = None
    troubled: bool = False
    # Whose limit is full: a user's if there is one, else a group's, else the queue's.
    user: str = ""
    group: str = ""
    queue: str = ""
    short: tuple[str, ...] = ()
    budgets: tuple[Allowance, ...] = ()

    @classmethod
    def parse(cls, answer: dict[str, Any]) -> "Wait | None":
        """Returns None for a stale view, which may say what is no longer so."""
        if answer["view"]["stale"]:
            return None
        line, limit = answer.get("line", {}), answer.get("limit", {})
        return cls(
            reason=answer.get("reason", ""),
            never=answer.get("never", False),
            message=answer.get("message", ""),
            not_before=isoparse(answer["notBefore"]) if "notBefore" in answer else None,
            place=line.get("place", 0),
            length=line.get("length", 0),
            due=isoparse(answer["due"]) if "due" in answer else None,
            troubled=answer.get("troubled", False),
            user=limit.get("user", ""),
            group=limit.get("group", ""),
            queue=limit.get("queue", ""),
            short=tuple(answer.get("short", ())),
            budgets=tuple(
                Allowance(b["resource"], b["hours"], b["leftHours"], b["per"] == "user", isoparse(b["end"]), b["renews"])
                for b in answer.get("budgets", ())
            ),
        )

    def is_hopeless(self, deadline: datetime) -> bool:
        """Reports whether the pod cannot start before the hub gives up on it."""
        return self.never or (self.not_before is not None and self.not_before > deadline)
