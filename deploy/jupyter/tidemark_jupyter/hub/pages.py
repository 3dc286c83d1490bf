"""Adds to the hub's pages. Each of these templates extends the one that would have been used, be that the operator's or the hub's."""

from datetime import datetime

from jinja2 import ChoiceLoader, Environment, PackageLoader, PrefixLoader
from jinja2.ext import Extension
from jupyterhub.user import User
from jupyterhub.utils import url_escape_path, url_path_join
from markupsafe import Markup

from . import stops
from .words import local_time


class Pages(Extension):
    def __init__(self, environment: Environment) -> None:
        super().__init__(environment)
        if beneath := environment.loader:
            environment.loader = ChoiceLoader([PackageLoader(__package__), PrefixLoader({"beneath-tidemark": beneath}), beneath])
        environment.globals["tidemark_stops"] = stopped_servers


def stopped_servers(user: User) -> list[dict[str, str | Markup]]:
    return [
        {
            "name": name,
            "at": local_time(datetime.fromisoformat(stop.at)),
            "reason": stop.reason,
            "start": url_path_join("spawn", user.escaped_name, url_escape_path(name)),
        }
        for name, server in sorted(user.orm_spawners.items())
        if not server.server and (stop := stops.recall(server))
    ]
