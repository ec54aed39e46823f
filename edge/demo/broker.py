"""A broker inside the demo's own process, on loopback, so that none has to be installed."""

import asyncio
import logging
import socket
import threading

from amqtt.broker import Broker


def start_broker() -> str:
    """Start a broker that lasts as long as the process, and return its URL. It speaks MQTT 3.1.1 only."""
    logging.getLogger("amqtt").setLevel(logging.CRITICAL)
    logging.getLogger("transitions").setLevel(logging.CRITICAL)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    asyncio.run_coroutine_threadsafe(_start(address), loop).result()
    return f"mqtt://{address}"


async def _start(address: str) -> None:
    settings = {
        "listeners": {"default": {"type": "tcp", "bind": address}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }
    await Broker(settings).start()
