"""The routes by which the hub hears of a stop, and tells a tab of it."""

from dataclasses import asdict
from datetime import timedelta, timezone
from http import HTTPStatus

from jupyterhub import orm
from jupyterhub.apihandlers.base import APIHandler
from tornado import web

from ..fields import Fields
from . import stops
from .spawner import RemembersStops

SCOPE = "delete:servers"


class StopsHandler(APIHandler):
    """Whoever may stop a server may say why."""

    def put(self) -> None:
        if SCOPE not in self.parsed_scopes:
            raise web.HTTPError(HTTPStatus.FORBIDDEN, f"this needs the scope {SCOPE}")
        try:
            fields = Fields.parse(self.request.body)
            user, name, started = fields.text("user", required=True), fields.text("server"), stops.time_of(fields, "started")
            stop = stops.Stop(stops.time_of(fields, "at").isoformat(timespec="seconds"), fields.text("cause"), fields.text("reason"))
        except ValueError as error:
            raise web.HTTPError(HTTPStatus.BAD_REQUEST, "%s", error) from None
        server = find_server(self, user, name)
        if not server or not self.get_scope_filter(SCOPE)(server, kind="server"):
            raise web.HTTPError(HTTPStatus.NOT_FOUND, "there is no such server that this token may stop")
        if not issubclass(self.spawner_class, RemembersStops):
            raise web.HTTPError(HTTPStatus.CONFLICT, "spawner_class was set after tidemark_jupyter.hub.configure, which must come last")
        # The user may have been quicker, and started it again.
        if not server.started or abs(server.started.replace(tzinfo=timezone.utc) - started) < timedelta(seconds=1):
            stops.remember(server, stop)
            self.db.commit()
        self.set_status(HTTPStatus.NO_CONTENT)


class LastStopHandler(APIHandler):
    """Answers the tab of a server that has gone. The ticket is in the body, which is not logged, and no cookie is needed."""

    def check_xsrf_cookie(self) -> None:
        pass

    def check_post_content_type(self) -> bool:
        return True

    def post(self) -> None:
        # Servers may have domains of their own.
        self.set_header("Access-Control-Allow-Origin", "*")
        holder = stops.holder_of(self.settings["cookie_secret"], self.request.body)
        if not holder:
            raise web.HTTPError(HTTPStatus.FORBIDDEN, "the ticket is not one of this hub's")
        server = find_server(self, *holder)
        stop = stops.recall(server) if server else None
        self.write({"stop": asdict(stop) if stop else None})


def find_server(handler: APIHandler, user: str, name: str) -> orm.Spawner | None:
    owner = orm.User.find(handler.db, user)
    return owner.orm_spawners.get(name) if owner else None
