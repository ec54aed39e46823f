"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from firmware_bridge.transports.mqtt import Broker

_BROKER_OPTIONS = {
    "username": "Log in to the broker with this name.",
    "password_file": "A file that holds the broker password.",
    "ca_file": "Trust this certificate authority, for mqtts://.",
    "cert_file": "A client certificate.",
    "key_file": "The client certificate's key.",
}


def broker_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the login and TLS options. With the command's own `url` they make its `broker`, or None."""

    @wraps(command)
    def with_broker(*, url: str | None, protocol: Any, **others: Any) -> None:
        login = {key: others.pop(key) for key in _BROKER_OPTIONS}
        command(broker=None if url is None else Broker(url=url, protocol=protocol, **login), **others)

    versions = click.Choice(["5", "3.1.1"])
    click.option("--protocol", type=versions, default="5", help="The MQTT version.")(with_broker)
    for key, text in reversed(_BROKER_OPTIONS.items()):
        metavar = "FILE" if key.endswith("file") else "NAME"
        click.option("--" + key.replace("_", "-"), metavar=metavar, help=text)(with_broker)
    return with_broker
