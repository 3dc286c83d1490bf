"""The routes. None of them may count as activity, or an open tab would keep its server for ever.

A hub's proxy, configurable-http-proxy, counts a request's body, an answer below 300, and whatever a browser sends on a
WebSocket, pongs included. So a tab only listens on its WebSocket, and speaks in empty requests that are answered with 304.
"""

import contextlib
from http import HTTPStatus
from typing import Any

from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import APIHandler
from tornado import web, websocket

from .board import Posting
from .tabs import Tabs


class QuietHandler(APIHandler):
    auth_resource = "tidemark"
    _track_activity = False

    def initialize(self, tabs: Tabs) -> None:
        self.tabs = tabs


class NoticeHandler(QuietHandler):
    """Hears from the idle-culler."""

    def check_xsrf_cookie(self) -> None:
        # A Kubeflow server has no token to exempt the culler. A request with no cookie borrows no login, and its origin is still checked.
        if "Cookie" in self.request.headers:
            super().check_xsrf_cookie()

    @web.authenticated
    @authorized
    async def put(self) -> None:
        try:
            posting = Posting.parse(self.request.body)
        except ValueError as error:
            raise web.HTTPError(HTTPStatus.BAD_REQUEST, str(error)) from None
        self.finish({"kept": await self.tabs.post(posting)})


class ActionHandler(QuietHandler):
    """Hears from a tab."""

    @web.authenticated
    @authorized
    def post(self, action: str) -> None:
        tab, subject, done = self.get_argument("tab"), self.get_argument("subject", strip=False), True
        if action == "keep":
            done = self.tabs.keep(subject)
        elif action == "claim":
            done = self.tabs.claim(tab, subject)
        else:
            self.tabs.saved(tab, subject)
        self.set_status(HTTPStatus.NOT_MODIFIED if done else HTTPStatus.CONFLICT)
        self.finish()


class TabHandler(QuietHandler, websocket.WebSocketHandler):
    """Speaks to a tab."""

    _tab: str | None = None

    @property
    def ping_interval(self) -> float:
        return 0

    @web.authenticated
    @authorized
    async def get(self, *args: Any, **kwargs: Any) -> None:  # type: ignore[override]
        await super().get(*args, **kwargs)

    def open(self, *args: str, **kwargs: str) -> None:
        self._tab = self.tabs.join(self._send)
        if not self._tab:
            self.close(reason="too many tabs")

    def on_message(self, message: str | bytes) -> None:
        pass

    def on_close(self) -> None:
        if self._tab:
            self.tabs.leave(self._tab)

    def _send(self, message: dict[str, object]) -> None:
        with contextlib.suppress(websocket.WebSocketClosedError):
            # A tab that goes during the write is no error.
            self.write_message(message).add_done_callback(lambda sent: sent.cancelled() or sent.exception())
