"""The one loop behind every form of `watch`."""

import logging
import math
from collections.abc import Callable
from select import select
from time import monotonic
from typing import TYPE_CHECKING

from edge.service.systemd import Watchdog, notify
from edge.watch.messages import Update
from edge.watch.viewer import Viewer
from firmware_bridge.errors import UserError

if TYPE_CHECKING:
    from edge.watch.notify.notifier import Notifier

TICK = 0.25  # seconds

log = logging.getLogger("edgefuse")


def follow(
    viewer: Viewer,
    notifier: Notifier | None,
    *,
    on_change: Callable[[Update], None],
    redraw: Callable[[], None] | None,
    wait_for_broker: bool,
) -> None:
    """Run until interrupted. Unless `wait_for_broker`, a broker that is away at the start is an error."""
    connections = [viewer.connection, *([notifier.connection] if notifier else [])]
    watchdog, said = Watchdog(), viewer.fleet.problem
    drawn, drawn_at = -1, -math.inf
    notify("READY=1")
    while all(connection.alive for connection in connections):
        select(connections, [], [], TICK)
        now = monotonic()
        watchdog.feed(now)
        changes = viewer.receive(now)
        if notifier:
            notifier.step(changes, now)
        if (problem := viewer.fleet.problem) != said:
            if problem and not wait_for_broker:
                raise UserError(problem)
            wait_for_broker, said = True, problem
            if not redraw:
                log.info("%s", problem or "connected, and watching")
        for change in changes:
            on_change(change)
        if redraw and now - drawn_at >= (
            TICK if viewer.version != drawn else 2.0
        ):  # for scores, and a resize
            drawn, drawn_at = viewer.version, now
            redraw()
    raise UserError("the connection to the broker has stopped working; start this again")
