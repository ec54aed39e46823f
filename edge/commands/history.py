import sys
from datetime import datetime
from pathlib import Path

import click
import msgspec

from edge.service.clips import ClipFolder
from edge.service.config import load_config
from edge.service.history import read_history, write_csv
from edge.service.topics import Record
from edge.text import printable
from firmware_bridge.errors import UserError

_OUTCOMES = {
    "open": "not answered",
    "held": "held by a mute",
    "muted": "held by a mute, and dropped when the wearer moved about",
    "pushed_out": "never answered, and pushed out by later alarms",
    "stream_removed": "never answered, and its stream removed",
}


@click.command()
@click.argument("config", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print each alert as a line of JSON.")
@click.option("--csv", "as_csv", is_flag=True, help="Print a table for a spreadsheet.")
def command(config: Path, as_json: bool, as_csv: bool) -> None:
    """Print the past alerts of the node that CONFIG describes, oldest first, and what became of each."""
    if as_json and as_csv:
        raise UserError("--json and --csv are two forms of the same list; give one of them")
    loaded = load_config(config)
    folder = loaded.find_state_path()
    records, kept = read_history(folder), ClipFolder(folder / "clips", loaded.clips.keep)
    clips = {each.alert.id: kept.find(each.alert.stream, each.alert.id) for each in records}
    if as_csv:
        sys.stdout.reconfigure(encoding="utf-8-sig", newline="")  # type: ignore[union-attr]
        write_csv(records, sys.stdout, clips)
    elif as_json:
        for record in records:
            clip = clips[record.alert.id]
            fields = msgspec.to_builtins(record) | {"clip": bool(clip), "clip_file": clip}
            click.echo(msgspec.json.encode(fields.pop("alert") | fields))
    elif records:
        click.echo("\n".join(_line(each, clips[each.alert.id]) for each in records))
    else:
        click.echo("No alert has been recorded.", err=True)


def _line(record: Record, clip: str | None) -> str:
    alert, outcome = record.alert, _OUTCOMES.get(record.outcome, record.outcome)
    if record.answered_by:
        outcome += f" by {record.answered_by}"
    if record.answered_at and not alert.test:
        outcome += f" at {_local(record.answered_at)}"
    if record.real is not None:
        outcome += ", as real" if record.real else ", as a false alarm"
    what = "; ".join(filter(None, (alert.reason, alert.follow_up, clip and f"clip: {clip}")))
    line = f"{_local(alert.time)}  {alert.display_name or alert.stream}  {alert.kind}  [{outcome}]  {what}"
    return printable(line)


def _local(time: str | None) -> str:
    return f"{datetime.fromisoformat(time).astimezone():%Y-%m-%d %H:%M:%S}" if time else ""
