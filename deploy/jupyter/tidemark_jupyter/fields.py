"""Reads the JSON that the idle-culler sends. Unknown fields are ignored, since it may be newer than this package."""

import json
from typing import Any

LONGEST_TEXT = 1000
LONGEST_BODY = 16384
LARGEST_NUMBER = 10**9


class Fields:
    """A JSON object. A field that is absent or null has its zero value, as in Go, and a wrong one raises ValueError."""

    def __init__(self, value: object, name: str) -> None:
        if not isinstance(value, dict):
            raise ValueError(f"{name} must be a JSON object")
        self._values: dict[str, Any] = {key: field for key, field in value.items() if field is not None}

    @classmethod
    def parse(cls, body: bytes) -> "Fields":
        if len(body) > LONGEST_BODY:
            raise ValueError(f"the body must be at most {LONGEST_BODY} bytes")
        try:
            value = json.loads(body)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"the body is not JSON: {error}") from None
        return cls(value, "the body")

    def child(self, name: str) -> "Fields | None":
        return Fields(self._values[name], name) if name in self._values else None

    def text(self, name: str, *, required: bool = False) -> str:
        value = self._values.get(name, "")
        if not isinstance(value, str) or len(value) > LONGEST_TEXT:
            raise ValueError(f"{name} must be text of at most {LONGEST_TEXT} characters")
        if required and not value:
            raise ValueError(f"{name} is missing")
        # JSON can spell half a surrogate pair, which no page could hold.
        return value.encode(errors="replace").decode()

    def number(self, name: str) -> float:
        """Takes a negative number for 0."""
        value = self._values.get(name, 0)
        if isinstance(value, bool) or not isinstance(value, int | float) or not abs(value) <= LARGEST_NUMBER:
            raise ValueError(f"{name} must be a number of at most {LARGEST_NUMBER}")
        return max(0.0, float(value))

    def flag(self, name: str) -> bool:
        value = self._values.get(name, False)
        if not isinstance(value, bool):
            raise ValueError(f"{name} must be true or false")
        return value
