"""The plain words for alerts and streams, which the page, the terminal and the phones all use."""

from datetime import datetime

from edge.service.topics import AlertMessage, Record

_TITLES = {
    "blind": "Not being watched",
    "test": "Test alert",
    "help": "Call for help",
    "band_battery": "Band battery low",
}
_WEARER = {
    "asking": "is being asked to press the button if all is well.",
    "no_answer": "was asked, and did not answer.",
    "unreachable": "could not be asked, because the band did not respond.",
}
_OUTCOMES = {
    "open": "Closed; the device has not said how",
    "acknowledged": "Acknowledged",
    "marked": "Answered",
    "cancelled": "Cancelled",
    "held": "Held back by a mute",
    "muted": "Muted, and never raised",
    "pushed_out": "Never answered: newer alarms pushed it out",
    "stream_removed": "Never answered: its stream was removed",
    "cleared": "Ended by itself",
    "sent": "Only a test",
}
_ANSWERS = ("acknowledged", "marked", "cancelled")

# What a fault means to someone who is not technical, by its code. Each can take "since 02:10" after it.
_DEVICE_FAULTS = {
    "unplugged": "unplugged",
    "no_data": "silent",
    "out_of_range": "out of range",
    "charging": "in its charger",
    "gaps": "on a poor connection",
    "too_slow": "sending too few readings",
    "input_stopped": "missing a reading",
    "sense_wire": "unable to measure a cell",
    "broker": "cut off",
    "drifted": "sending readings unlike those that its model learned",
    "unreadable": "sending unreadable data",
    "bluetooth_off": "without Bluetooth",
    "no_bluetooth": "without Bluetooth",
    "stuck": "stuck on one reading",
    "frozen": "stuck on one reading",
}
_SERVICE_FAULTS = {
    "disk": "have not been saved",
    "delivery": "have not been getting through",
}


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def local_time(stamp: str | None, *, dated: bool = False) -> str:
    """A payload's time on this machine's clock, without the date if it is today's and not `dated`."""
    try:
        moment = datetime.fromisoformat(stamp or "").astimezone()
    except ValueError, OverflowError:
        return stamp or ""
    brief = not dated and moment.date() == datetime.now().date()
    return f"{moment:%H:%M:%S}" if brief else f"{moment:%Y-%m-%d %H:%M:%S %Z}"


def kind_title(kind: str) -> str:
    return _TITLES.get(kind) or sentence(kind.replace("_", " "))


def alert_name(alert: AlertMessage) -> str:
    return alert.display_name or f"{alert.node}/{alert.stream}"


def alert_title(alert: AlertMessage) -> str:
    return f"{kind_title(alert.kind)}: {alert_name(alert)}"


def alert_news(alert: AlertMessage, device: str, *, live: bool) -> list[str]:
    """What to know before an alert's own reason. `live` says that it is open, and its device is running."""
    lines, wearer = [], alert.display_name or "The wearer"
    if alert.fault_code:
        lines.append(f"{fault_text(alert_name(alert), device, alert.fault_code)}.")
    if alert.follow_up:
        lines.append(f"{wearer} {alert.follow_up}.")
    if alert.wearer == "asking" and not live:
        lines.append(f"{wearer} was being asked, and no answer has been heard.")
    elif alert.wearer:
        lines.append(f"{wearer} {_WEARER[alert.wearer]}")
    if alert.held_until:
        lines.append("A mute held this alert back.")
    return lines


def is_answered(record: Record) -> bool:
    return record.outcome in _ANSWERS


def outcome_text(record: Record) -> str:
    """What became of an alert that is no longer open."""
    mark = "marked as real" if record.real else "marked as a false alarm"
    closed_by_mark = record.outcome == "marked" and not record.marked_by
    text = sentence(mark) if closed_by_mark else _OUTCOMES[record.outcome]
    if record.answered_by and is_answered(record):
        text += f" by {record.answered_by}"
    if record.real is not None and not closed_by_mark:
        text += f"; {mark}" + (f" by {record.marked_by}" if record.marked_by else "")
    return text


def fault_text(name: str, device: str, code: str | None) -> str:
    if code in _DEVICE_FAULTS:
        return f"{name}'s {device} has been {_DEVICE_FAULTS[code]}"
    if code in _SERVICE_FAULTS:
        return f"Alerts for {name} {_SERVICE_FAULTS[code]}"
    if code == "state_lost":
        return f"An alarm for {name} may have been missing"
    if code == "unworn":
        return f"{name}'s {device} has seemed not to be worn"
    return f"{name} has not been properly watched"
