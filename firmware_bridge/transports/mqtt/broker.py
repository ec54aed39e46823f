"""Where a broker is, how to log in to it, and what it allows."""

import codecs
import math
import os
import ssl
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import unquote, urlsplit

import paho.mqtt.client as paho
from msgspec import Struct
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from firmware_bridge.errors import UserError
from firmware_bridge.settings import credential

BROKER_FILES = ("password_file", "ca_file", "cert_file", "key_file")
_HEADER = 16  # bytes in a packet beside its topics and payload, at most


class Broker(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The config's `[mqtt]` table."""

    url: str = "mqtt://127.0.0.1:1883"
    protocol: Literal["5", "3.1.1", 5] = "5"
    username: str | None = None
    password_file: str | None = None
    ca_file: str | None = None
    cert_file: str | None = None
    key_file: str | None = None

    @property
    def address(self) -> tuple[str, int]:
        try:
            url = urlsplit(self.url)
            port = url.port or (8883 if self.secure else 1883)
            if url.scheme not in ("mqtt", "mqtts") or not url.hostname or url.path not in ("", "/"):
                raise ValueError
            url.hostname.encode("idna")  # it fails for a name that could never be looked up
        except ValueError:  # the URL is not repeated, since a malformed one may hold a password
            remedy = "write it as mqtt://HOST:PORT or mqtts://HOST:PORT"
            raise UserError(f"the broker URL is not valid; {remedy}") from None
        if url.password is not None:
            raise UserError("the broker URL holds a password, which would leak; use a password file")
        return url.hostname, port

    @property
    def secure(self) -> bool:
        return self.url.lower().startswith("mqtts:")

    def file(self, key: str) -> Path | None:
        """Where a file setting points. A systemd credential named after the setting takes its place."""
        return credential(key) or (Path(value) if (value := getattr(self, key)) else None)


def set_up_login(client: paho.Client, broker: Broker) -> None:
    """Set up the login and TLS, so that a wrong file is an error now and not a failed connection later."""
    username = broker.username or unquote(urlsplit(broker.url).username or "")
    secret, ca, cert, key = map(broker.file, BROKER_FILES)
    for path in filter(None, (secret, ca, cert, key)):
        if not path.is_file() or not os.access(path, os.R_OK):
            raise UserError(f"cannot read {path}; check the path and its permissions")
    if secret and not username:
        raise UserError("a password file needs a username; set one")
    if username:
        password = secret.read_bytes().removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n") if secret else None
        client.username_pw_set(username, password)  # type: ignore[arg-type]
    if not broker.secure:
        if ca or cert or key:
            raise UserError(
                "certificates are set, but the broker URL is not encrypted; begin it with mqtts://"
            )
        return
    try:
        context = ssl.create_default_context(cafile=ca)
        if cert:
            context.load_cert_chain(cert, key, password="")
    except ssl.SSLError as error:
        raise UserError(f"cannot use the TLS files ({error.reason}); give unencrypted PEM files") from None
    client.tls_set_context(context)


class BrokerLimits(NamedTuple):
    """With MQTT 5 a broker says what it does not allow, and hangs up on a client that does it anyway."""

    retain: bool = True
    qos: int = 1
    packet: float = math.inf  # bytes
    identifiers: bool = True  # whether it can say which subscription a message came by

    @classmethod
    def announced(cls, properties: Properties | None) -> BrokerLimits:
        return cls(
            bool(getattr(properties, "RetainAvailable", True)),
            getattr(properties, "MaximumQoS", 1),
            getattr(properties, "MaximumPacketSize", math.inf),
            bool(getattr(properties, "SubscriptionIdentifierAvailable", True)),
        )

    def after_refusal(self, code: ReasonCode) -> BrokerLimits:
        """A will that asks for too much is refused before any limit is announced."""
        return self._replace(
            retain=self.retain and code != "Retain not supported",
            qos=0 if code == "QoS not supported" else self.qos,
        )

    def fits(self, size: int) -> bool:
        return size + _HEADER <= self.packet

    def shortcomings(self, refused_size: int) -> list[str]:
        """What is lost by each limit, and its name in Mosquitto's config."""
        found = []
        if not self.qos:
            found.append("allows only QoS 0, so an alert can be lost unnoticed; raise its max_qos")
        if not self.retain:
            found.append(
                "keeps no retained messages, so whoever connects later misses an open alarm; "
                "set its retain_available to true"
            )
        if not self.fits(refused_size):
            found.append(
                f"takes no packet over {self.packet} bytes, so larger messages such as clips are not sent; "
                "raise its max_packet_size"
            )
        return found
