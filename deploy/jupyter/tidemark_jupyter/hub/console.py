"""Asks Tidemark's console about one pod. Whatever goes wrong, the answer is just that nothing is known."""

import json
from functools import cached_property
from http import HTTPStatus
from logging import Logger
from urllib.parse import quote, urlsplit

from tornado.httpclient import AsyncHTTPClient, HTTPClientError
from tornado.simple_httpclient import SimpleAsyncHTTPClient

from .wait import Wait

TIMEOUT_SECONDS = 3
MOST_AT_ONCE = 8
LONGEST_ANSWER = 1 << 20


class Console:
    def __init__(self, url: str, token: str) -> None:
        parts = urlsplit(url)
        if url and (parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query):
            raise ValueError("console must be an address like http://tidemark-console.tidemark-system:8470, without credentials")
        self._url, token = url.rstrip("/"), token.strip()
        if not token.isprintable():
            raise ValueError("the console's token must be one line")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._failing = False

    @property
    def answers(self) -> bool:
        return bool(self._url) and not self._failing

    @cached_property
    def _client(self) -> AsyncHTTPClient:
        # The hub's shared client also adds routes to the proxy, and a slow console must not fill its queue.
        return SimpleAsyncHTTPClient(force_instance=True, max_clients=MOST_AT_ONCE, max_body_size=LONGEST_ANSWER)

    async def wait_of(self, uid: str, log: Logger) -> Wait | None:
        if not self._url:
            return None
        try:
            answer = await self._client.fetch(
                f"{self._url}/api/v1/waits/{quote(uid, safe='')}",
                headers=self._headers,
                follow_redirects=False,
                connect_timeout=TIMEOUT_SECONDS,
                request_timeout=TIMEOUT_SECONDS,
            )
            wait = Wait.parse(json.loads(answer.body))
        except Exception as error:
            too_new = isinstance(error, HTTPClientError) and error.code == HTTPStatus.NOT_FOUND
            if not too_new and not self._failing:
                self._failing = True
                log.warning("Tidemark's console at %s gives no answer, so the spawn page says less: %r", self._url, error)
            return None
        if self._failing:
            self._failing = False
            log.info("Tidemark's console answers again")
        return wait
