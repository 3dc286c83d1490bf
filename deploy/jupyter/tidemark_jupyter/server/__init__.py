"""The extension of the user's Jupyter server. It passes the idle-culler's notices on to the open tabs."""

from jupyter_server.serverapp import ServerApp
from jupyter_server.utils import url_path_join

from .handlers import ActionHandler, NoticeHandler, TabHandler
from .tabs import Tabs


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(app: ServerApp) -> None:
    shared = {"tabs": Tabs()}
    routes = {"notice": NoticeHandler, "tab": TabHandler, "(keep|claim|saved)": ActionHandler}
    app.web_app.add_handlers(".*$", [(url_path_join(app.base_url, "tidemark", path), handler, shared) for path, handler in routes.items()])
