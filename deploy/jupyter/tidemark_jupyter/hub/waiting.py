"""Has KubeSpawner say why a server waits, and give up at once on one that cannot start."""

import asyncio
import secrets
from collections import deque
from collections.abc import AsyncIterator
from datetime import datetime, timedelta, timezone
from http import HTTPStatus
from typing import Any

from jupyterhub.utils import maybe_future
from markupsafe import Markup
from tornado import web

from . import words
from .console import Console
from .spawner import Base
from .wait import Wait

SCHEDULER = "tidemark"
# It tells this start's pod from a namesake that an earlier one left behind.
START_ANNOTATION = "tidemark.dev/hub-start"
FIRST_PAUSE_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 5.0
# A verdict must stand this long, which outlasts Tidemark's services taking in a change one after another.
CONFIRM_SECONDS = 1.5
MOST_EVENTS = 1000

Event = dict[str, Any]


class CannotStart(web.HTTPError):
    """The hub shows these two attributes on its pages."""

    def __init__(self, why: Markup) -> None:
        super().__init__(HTTPStatus.CONFLICT, "%s", why.striptags())
        self.jupyterhub_message, self.jupyterhub_html_message = why.striptags(), why


class ExplainsWaits(Base):
    tidemark_console: Console
    # These are KubeSpawner's.
    namespace: str
    pod_name: str
    pod_reflector: Any

    _tidemark_start = ""
    _tidemark_wait: Wait | None = None

    async def get_pod_manifest(self) -> Any:
        pod = await super().get_pod_manifest()  # type: ignore[misc]
        pod.metadata.annotations = {**(pod.metadata.annotations or {}), START_ANNOTATION: self._tidemark_start}
        return pod

    async def start(self) -> Any:
        self._tidemark_start, self._tidemark_wait = secrets.token_hex(8), None
        starting = maybe_future(super().start())  # type: ignore[no-untyped-call]
        watching = asyncio.ensure_future(self._tidemark_watch())
        try:
            await asyncio.wait([starting, watching], return_when=asyncio.FIRST_COMPLETED)
            if starting.done() or not (hopeless := watching.result()):
                address = await starting
                if self._tidemark_wait:
                    self._tidemark_wait = Wait(budgets=self._tidemark_wait.budgets)
                return address
            # The hub stops a spawner that fails, which deletes the pod.
            self._tidemark_excuse_failure()
            raise CannotStart(words.refusal(hopeless))
        finally:
            starting.cancel()
            watching.cancel()

    async def progress(self) -> AsyncIterator[Event]:
        """Is KubeSpawner's own, with what is known of the wait in place of the scheduler's warnings."""
        events: deque[Event] = deque(maxlen=MOST_EVENTS)

        async def relay() -> None:
            async for event in super(ExplainsWaits, self).progress():  # type: ignore[no-untyped-call]
                events.append(event)

        relaying, said = asyncio.ensure_future(relay()), Markup()
        try:
            while self._spawn_pending:
                wait = self._tidemark_wait
                while events:
                    if not _is_superseded(event := events.popleft(), wait, self.tidemark_console):
                        yield event
                        # The page's headline is the last message, so a wait that goes on is told again.
                        said = Markup() if wait and wait.reason else said
                if wait and (text := words.waiting(wait, datetime.now(timezone.utc))) != said:
                    said = text
                    yield {"message": text.striptags(), "html_message": str(text)}
                await asyncio.sleep(FIRST_PAUSE_SECONDS)
        finally:
            relaying.cancel()

    async def _tidemark_watch(self) -> Wait | None:
        """Returns a wait that is hopeless, or None once there is nothing more to say."""
        deadline = datetime.now(timezone.utc) + timedelta(seconds=self.start_timeout)
        pause, doubted = FIRST_PAUSE_SECONDS, False
        try:
            while True:
                await asyncio.sleep(pause)
                if not (pod := self._tidemark_pod()):
                    continue
                if pod["spec"].get("schedulerName") != SCHEDULER:
                    return None
                wait = await self.tidemark_console.wait_of(pod["metadata"]["uid"], self.log)
                if wait and wait.is_hopeless(deadline):
                    if doubted:
                        return wait
                    pause, doubted = CONFIRM_SECONDS, True
                    continue
                pause, doubted = min(pause + FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS), False
                self._tidemark_wait = wait or _wait_shown_by(pod)
                if wait and not wait.reason:
                    return None
        except Exception:
            self.log.exception("Cannot follow the wait of %s, which goes on regardless", self._log_name)
            return None

    def _tidemark_pod(self) -> dict[str, Any] | None:
        pod = self.pod_reflector.pods.get(f"{self.namespace}/{self.pod_name}") if self.pod_reflector else None
        return pod if pod and (pod["metadata"].get("annotations") or {}).get(START_ANNOTATION) == self._tidemark_start else None

    def _tidemark_excuse_failure(self) -> None:
        """The hub counts every failure, in a callback of the spawn's future. This one comes right after it, and takes that back."""
        if not self.handler or not self._spawn_future:
            return
        settings, limit = self.handler.settings, self.consecutive_failure_limit

        def take_back(_: object) -> None:
            settings["failure_count"] = max(0, settings.get("failure_count", 0) - 1)
            self.consecutive_failure_limit = limit

        self.consecutive_failure_limit = 0
        self._spawn_future.add_done_callback(take_back)


def _wait_shown_by(pod: dict[str, Any]) -> Wait | None:
    """The pod's own condition gives the reason without the console."""
    if pod["spec"].get("nodeName"):
        return Wait()
    for condition in pod.get("status", {}).get("conditions") or ():
        if condition["type"] == "PodScheduled" and condition.get("reason"):
            return Wait(reason=condition["reason"])
    return None


def _is_superseded(event: Event, wait: Wait | None, console: Console) -> bool:
    if raw := event.get("raw_event"):
        told_better = ("FailedScheduling", "NodeDue") if console.answers else ("FailedScheduling",)
        return (raw.get("source") or {}).get("component") == SCHEDULER and raw.get("reason") in told_better
    # This is KubeSpawner's plea for patience, which says less.
    return bool(wait and wait.reason)
