"""Has any spawner keep its server's last stop until the server runs again."""

from typing import TYPE_CHECKING, Any

from jupyterhub.utils import maybe_future

from . import stops

# The real base is the operator's class. A subclass of Spawner itself would have to start and stop servers.
if TYPE_CHECKING:
    from jupyterhub.spawner import Spawner

    Base = Spawner
else:
    Base = object


class RemembersStops(Base):
    def get_state(self) -> dict[str, Any]:
        state: dict[str, Any] = super().get_state()  # type: ignore[no-untyped-call]
        stored = getattr(self.orm_spawner, "state", None) or {}
        return {**state, stops.KEY: stored[stops.KEY]} if stops.KEY in stored else state

    def get_env(self) -> dict[str, Any]:
        ticket = stops.ticket_for(self.user.settings["cookie_secret"], self.user.name, self.name)
        return {**super().get_env(), "TIDEMARK_TICKET": ticket}  # type: ignore[no-untyped-call]

    async def start(self) -> Any:
        address = await maybe_future(super().start())  # type: ignore[no-untyped-call]
        stops.remember(self.orm_spawner, None)
        return address
