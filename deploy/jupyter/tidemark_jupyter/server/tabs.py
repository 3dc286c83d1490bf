"""Keeps the open tabs up to date with the board, and has them save."""

import asyncio
import contextlib
import os
import secrets
import time
from collections.abc import Callable

from .board import Board, Posting

SAVE_SECONDS = 5.0
# Proxies close a connection that is silent for a minute. link.js counts on this too.
REPEAT_SECONDS = 25.0
MOST_TABS = 256
MOST_CLAIMS = 4096

Send = Callable[[dict[str, object]], None]


class Tabs:
    def __init__(self) -> None:
        self.board = Board()
        self._tabs: dict[str, Send] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._turn = asyncio.Lock()
        # Of the save under way: its name, the tabs that have yet to finish, and which of them writes each path.
        self._round = ""
        self._saving: set[str] = set()
        self._claims: dict[str, str] = {}
        self._saved = asyncio.Event()

    def join(self, send: Send) -> str | None:
        """Returns the tab's name, or None if there are too many."""
        if len(self._tabs) >= MOST_TABS:
            return None
        tab = secrets.token_hex(4)
        self._tabs[tab] = send
        self._announce()
        return tab

    def leave(self, tab: str) -> None:
        self._tabs.pop(tab, None)
        self.saved(tab, self._round)

    async def post(self, posting: Posting) -> str:
        """Returns the id of the notice that was kept, once the tabs have saved if they must."""
        async with self._turn:
            if self.board.post(posting, time.monotonic()) and self._tabs:
                self._round, self._saving, self._claims = secrets.token_hex(4), set(self._tabs), {}
                self._saved.clear()
                self._announce()
                with contextlib.suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(self._saved.wait(), SAVE_SECONDS)
                self._round, self._saving = "", set()
            self.board.close()
            self._announce()
            return self.board.kept

    def keep(self, notice_id: str) -> bool:
        kept = self.board.keep(notice_id, time.monotonic())
        if kept:
            self._saved.set()
        self._announce()
        return kept

    def claim(self, tab: str, path: str) -> bool:
        """Lets only one tab write a file, since two that saved at once would each find it unchanged."""
        if len(self._claims) < MOST_CLAIMS:
            self._claims.setdefault(path, tab)
        return self._claims.get(path) == tab

    def saved(self, tab: str, save: str) -> None:
        if save == self._round:
            self._saving.discard(tab)
            if not self._saving:
                self._saved.set()

    def _announce(self) -> None:
        now = time.monotonic()
        view = self.board.view(now)
        for tab, send in list(self._tabs.items()):
            save = self._round if tab in self._saving else ""
            send({"tab": tab, "view": view, "save": save, "ticket": os.environ.get("TIDEMARK_TICKET", "")})
        if self._timer:
            self._timer.cancel()
        if self._tabs:
            delay = min(REPEAT_SECONDS, self.board.lapses - now) if view else REPEAT_SECONDS
            self._timer = asyncio.get_running_loop().call_later(delay, self._announce)
