"""The last stop of each server. It is kept in the spawner's state, so it is in the hub's database and goes with the server."""

import json
from dataclasses import asdict, dataclass
from datetime import datetime, timezone
from typing import Any

from dateutil.parser import isoparse
from jupyterhub import orm
from tornado.web import create_signed_value, decode_signed_value

from ..fields import Fields

KEY = "tidemark_stop_v1"
TICKET_DAYS = 366


@dataclass(frozen=True)
class Stop:
    at: str
    cause: str
    reason: str


def time_of(fields: Fields, name: str) -> datetime:
    text = fields.text(name, required=True)
    try:
        time: datetime = isoparse(text)
        if time.tzinfo:
            return time.astimezone(timezone.utc)
    except (ValueError, OverflowError):
        pass
    raise ValueError(f"{name} must be a time like 2027-01-04T09:00:00Z")


def recall(server: orm.Spawner) -> Stop | None:
    stored = _state_of(server).get(KEY)
    return Stop(stored["at"], stored["cause"], stored["reason"]) if stored else None


def remember(server: orm.Spawner, stop: Stop | None) -> None:
    state = {key: value for key, value in _state_of(server).items() if key != KEY}
    server.state = {**state, KEY: asdict(stop)} if stop else state  # type: ignore[assignment]


def _state_of(server: orm.Spawner) -> dict[str, Any]:
    return dict(server.state or {})


def ticket_for(secret: bytes, user: str, server: str) -> str:
    """A tab's token ends with its server. A ticket outlasts it, and is good only for asking about that server's last stop."""
    return create_signed_value(secret, KEY, json.dumps([user, server])).decode()


def holder_of(secret: bytes, ticket: bytes) -> tuple[str, str] | None:
    signed = decode_signed_value(secret, KEY, ticket, max_age_days=TICKET_DAYS, min_version=2)
    if not signed:
        return None
    user, server = json.loads(signed)
    return user, server
