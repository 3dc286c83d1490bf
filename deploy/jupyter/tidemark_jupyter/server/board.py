"""What the user is being told. It is pure: times are seconds on the caller's clock."""

from dataclasses import dataclass

from ..fields import Fields

# A server that still runs this long after its documents were saved was not stopped after all.
STOPPING_SECONDS = 60.0


@dataclass(frozen=True)
class Notice:
    id: str
    cause: str
    reason: str
    seconds_left: float
    keep_seconds: float
    keeps_left: int


@dataclass(frozen=True)
class Posting:
    """One request of the idle-culler."""

    notice: Notice | None = None
    stopping: bool = False
    valid_seconds: float = 0

    @classmethod
    def parse(cls, body: bytes) -> "Posting":
        fields, notice = Fields.parse(body), None
        if given := fields.child("notice"):
            notice = Notice(
                id=given.text("id", required=True),
                cause=given.text("cause"),
                reason=given.text("reason"),
                seconds_left=given.number("secondsLeft"),
                keep_seconds=given.number("keepSeconds"),
                keeps_left=int(given.number("keepsLeft")),
            )
        return cls(notice, fields.flag("stopping"), fields.number("validSeconds"))


class Board:
    def __init__(self) -> None:
        self._notice: Notice | None = None
        self._posted = 0.0
        self._stopping = False
        self._final = False
        self.lapses = 0.0
        # The id for which Keep running was pressed. It outlasts a lapse, so that a culler that comes back still hears of it.
        self.kept = ""

    def post(self, posting: Posting, now: float) -> bool:
        """Returns whether the tabs must now save."""
        before, notice = self._notice, posting.notice
        # A press that the culler has yet to count holds for a notice that replaces its own.
        self.kept = notice.id if self.kept and notice and before and notice.keeps_left == before.keeps_left else ""
        self._notice, self._posted, self._final = notice, now, False
        self._stopping = posting.stopping and not self.kept
        self.lapses = now + (STOPPING_SECONDS if self._stopping else posting.valid_seconds)
        return self._stopping

    def close(self) -> None:
        """Notes that the culler has its last answer, so that nobody is promised what it will not hear of."""
        self._final = self._stopping

    def keep(self, notice_id: str, now: float) -> bool:
        """Returns whether the press counts."""
        notice = self._notice
        if not notice or notice.id != notice_id or notice.keeps_left < 1 or self._final or now >= self.lapses:
            return False
        self.kept, self._stopping = notice_id, False
        return True

    def view(self, now: float) -> dict[str, object] | None:
        """Is what a tab shows, as `View` in labextension/types.d.ts."""
        notice = self._notice or (Notice("", "", "", 0, 0, 0) if self._stopping else None)
        if not notice or now >= self.lapses:
            return None
        return {
            "phase": "kept" if self.kept else "stopping" if self._stopping else "warned",
            "id": notice.id,
            "cause": notice.cause,
            "reason": notice.reason,
            "secondsLeft": max(0.0, notice.seconds_left - (now - self._posted)),
            "keepSeconds": notice.keep_seconds,
            "keepsLeft": notice.keeps_left,
        }
