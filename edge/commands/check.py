import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import click

from firmware_bridge.errors import UserError
from firmware_bridge.settings import read_toml

_COLOURS = {"ok": "green", "note": "yellow", "FIX": "red"}


@click.command()
@click.argument("config", type=click.Path(path_type=Path), required=False)
@click.option(
    "--seconds",
    type=click.FloatRange(4, 3600),
    help="How long to listen.  [default: 15, or up to 35 for a battery that has not spoken]",
)
def command(config: Path | None, seconds: float | None) -> None:
    """Try CONFIG, its models, its broker and its devices, and say what to fix. It raises no alert.

    Without CONFIG, or with no stream in it, look for Bluetooth bands, and print a stream to paste for each.
    """
    if config is None:
        _list_bands()
        return
    with suppress(UserError):  # the checkup says what is wrong with the config
        if "stream" not in read_toml(config):
            _list_bands()
    # In a process of its own, because a build that does not suit the CPU kills whoever imports it.
    if code := subprocess.run([sys.executable, "-c", "import onnxruntime"], capture_output=True).returncode:
        raise UserError(f"onnxruntime does not load (status {code}); use a 64-bit system, and reinstall it")
    from edge.service.checkup import checkup

    problems = 0
    for finding in checkup(config, seconds):
        if finding.mark == "FIX":
            problems += 1
        mark = click.style(f"{finding.mark:4}", fg=_COLOURS[finding.mark])
        click.echo(f"{mark} {finding.subject}: {finding.text}")
    click.echo(f"\n{problems} to fix." if problems else "\nAll is well.")
    sys.exit(1 if problems else 0)


def _list_bands() -> None:
    from edge.sources.ble import find_bands  # not at the top: it loads onnxruntime, which may not work

    click.echo(find_bands())
