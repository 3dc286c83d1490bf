"""The hub's side: why a server waits to start, and why it was stopped."""

import os

from jupyterhub.app import JupyterHub
from traitlets.config import Config

from .console import Console
from .handlers import LastStopHandler, StopsHandler
from .pages import Pages
from .spawner import RemembersStops
from .waiting import ExplainsWaits

__all__ = ["configure"]


def configure(c: Config, *, console: str = "", token: str | None = None) -> None:
    """Adds Tidemark to a hub. It builds on the spawner class and the handlers that are set so far, so call it last.

    `console` is the address of Tidemark's console, and `token` that of its API, by default from TIDEMARK_API_TOKEN.
    """
    hub = c.JupyterHub
    trait = JupyterHub.class_traits()["spawner_class"]
    spawner = trait.validate(None, hub.get("spawner_class", trait.default_value))  # type: ignore[attr-defined]
    if issubclass(spawner, RemembersStops):
        raise ValueError("tidemark_jupyter.hub.configure was called twice")
    token = os.environ.get("TIDEMARK_API_TOKEN", "") if token is None else token
    bases = (RemembersStops, ExplainsWaits, spawner) if hasattr(spawner, "pod_reflector") else (RemembersStops, spawner)
    hub.spawner_class = type(f"Tidemark{spawner.__name__}", bases, {"tidemark_console": Console(console, token), "__module__": __name__})
    hub.extra_handlers.extend([("/api/tidemark/stops", StopsHandler), ("/api/tidemark/last-stop", LastStopHandler)])
    options = hub.get("jinja_environment_options", {})
    if not isinstance(options, dict):
        options = options.get_value({})
    hub.jinja_environment_options = {**options, "extensions": [*options.get("extensions", ()), Pages]}
