"""The people behind Apprise URLs.

Apprise gives one result for a whole URL. So a URL with several recipients is split into one sender for each,
or a retry for the one who failed would repeat the message to the others.

Apprise is optional and slow to load, so it is imported only where it is used.
"""

import logging
from collections.abc import Iterable
from hashlib import sha256
from time import monotonic
from typing import Any

from edge.text import printable
from firmware_bridge.errors import UserError

# Seconds. A server that answers after the time-out has probably delivered the message, and the retry repeats
# it. So the time-out is far longer than Apprise's 4 s, and it doubles each time that it runs out.
FIRST_TIMEOUT, LONGEST_TIMEOUT = 30.0, 480.0

FIRST, SECOND = 0, 1  # the lists of recipients
_SECOND_PREFIX = "second-"  # begins the key of a recipient on the second list

_ADDRESS_FIELDS = ("targets", "cc", "bcc")
# Services name their priority differently. None of these is a level that must be acknowledged in the app.
_PRIORITY_FIELDS = ("priority", "urgency", "level")
_HIGH_PRIORITIES = ("high", "urgent", "time-sensitive", "timeSensitive", "time_sensitive")
_URGENT_MAIL = {"X-Priority": "1", "Importance": "high"}

type UrlFields = dict[str, Any]


class Recipient:
    def __init__(self, name: str, key: str, settings: UrlFields) -> None:
        self.name = name  # safe to log, which the URL is not
        self.key = key  # the same after a restart: its URL's hash, then ".2" for the URL's second recipient
        self._usual = _sender(settings)
        high = _high_priority(settings, self._usual)
        urgent = _sender(settings | high) if high else None
        self._urgent = self._usual if urgent is None else urgent

    def send(self, title: str, body: str, tone: str) -> bool:
        """Make one attempt, which blocks, and return whether the service took the message."""
        from apprise import Apprise

        sender = self._urgent if tone == "failure" else self._usual
        started = monotonic()
        # Declared as text, so that Apprise escapes it for a service that reads HTML or Markdown.
        sent = bool(Apprise(sender).notify(body, title, tone, body_format="text"))
        if not sent and monotonic() - started >= sender.socket_read_timeout:
            longer = min(2 * sender.socket_read_timeout, LONGEST_TIMEOUT)
            sender.socket_read_timeout = sender.socket_connect_timeout = longer  # e-mail uses only the second
        return sent


def list_of(recipient_key: str) -> int:
    return SECOND if recipient_key.startswith(_SECOND_PREFIX) else FIRST


def open_recipients(urls: Iterable[str], *, second: bool = False) -> list[Recipient]:
    from apprise import Apprise
    from apprise.plugins import url_to_dict

    # Apprise's log quotes URLs and replies, and does not hide every kind of secret in them.
    quiet = logging.getLogger("apprise")
    quiet.handlers, quiet.propagate = [logging.NullHandler()], False
    recipients = []
    for number, line in enumerate(urls, 1):
        person, url = line.split("=", 1) if "=" in line.partition(":")[0] else ("", line)  # "Ann = ntfy://…"
        person, url = person.strip(), url.strip()
        label = f"escalation URL {number}" if second else f"URL {number}"
        whole = Apprise()
        if not whole.add(url):
            raise UserError(f"notification {label} is not one that Apprise can use; see docs/watch.md")
        if len(whole) > 1:
            raise UserError(f"notification {label} is several URLs; give each on its own")
        person = printable(person, 60) or f"{'backup ' if second else ''}contact {number}"
        name = f"{person} ({whole[0].service_name})"
        key = (_SECOND_PREFIX if second else "") + sha256(url.encode()).hexdigest()[:16]
        settings = {"cto": FIRST_TIMEOUT, "rto": FIRST_TIMEOUT} | url_to_dict(url)  # type: ignore[no-untyped-call]
        parts = [
            Recipient(f"recipient {n} of {name}", f"{key}.{n}", part)
            for n, part in enumerate(_split(settings), 1)
        ]
        recipients += parts or [Recipient(name, key, settings)]
    return recipients


def _sender(settings: UrlFields) -> Any:
    """Apprise's plug-in for these settings, or None if it refuses them."""
    from apprise import Apprise, AppriseAsset

    return Apprise.instantiate(dict(settings), AppriseAsset(service_timeout=0))


def _split(settings: UrlFields) -> list[UrlFields]:
    """A URL's settings once for each of its recipients. Empty if it has one, or cannot be split."""
    lists = [settings.get(field) or [] for field in _ADDRESS_FIELDS]
    text = ",".join(each if isinstance(each, str) else ",".join(map(str, each)) for each in lists)
    addresses = dict.fromkeys(address.strip() for address in text.split(",") if address.strip())
    if not settings.get("targets") or len(addresses) < 2:
        return []
    shared = {field: value for field, value in settings.items() if field not in _ADDRESS_FIELDS}
    parts = [shared | {"targets": [address]} for address in addresses]
    return parts if all(_sender(part) is not None for part in parts) else []


def _high_priority(settings: UrlFields, sender: Any) -> UrlFields:
    """What to add to the settings for a critical alert. A priority that the URL gives is left alone."""
    if settings["schema"] in ("mailto", "mailtos"):
        return {"headers": _URGENT_MAIL | settings.get("headers", {})}
    for field in _PRIORITY_FIELDS:
        values = sender.template_args.get(field, {}).get("values", ())
        names = values.values() if isinstance(values, dict) else values
        if field not in settings["qsd"] and (high := [name for name in _HIGH_PRIORITIES if name in names]):
            return {field: high[0]}
    return {}
