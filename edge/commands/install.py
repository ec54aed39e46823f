from pathlib import Path

import click

from edge.core.model import locate
from edge.service.config import Config, load_config
from edge.service.unit import Unit, broker_credentials, existing_groups
from edge.sources import check_sources, load_models

_BASE_MB = 160  # twice what the service needs
_MB_PER_STREAM = 0.1
_MB_PER_MODEL_MB = 25  # trees take ten times their file's size, and a reload holds two copies


@click.command()
@click.argument("config", type=click.Path(path_type=Path))
@click.option("--print", "print_only", is_flag=True, help="Print the unit, and change nothing.")
def command(config: Path, print_only: bool) -> None:
    """Set up a hardened systemd service for CONFIG, and start it now and at every boot."""
    settings = load_config(config)
    load_models(settings.streams)
    unit = _unit(config.absolute(), settings)
    if print_only:
        click.echo(unit.render(), nl=False)
    else:
        click.echo(f"Installed and started {unit.install()}. Follow it with: journalctl -fu {unit.name}")


def _unit(path: Path, config: Config) -> Unit:
    models = sorted({locate(stream.model) for stream in config.streams})
    needs = check_sources(config.streams)
    streams = sum(need.streams for need in needs)
    model_mb = sum(model.stat().st_size for model in models) / 1e6
    return Unit(
        name="edgefuse",
        description=f"edgefuse anomaly detector, node {config.node}",
        arguments=["run", path],
        state=config.installed_state_path,
        reads=[path, *models],
        credentials=broker_credentials(config.mqtt),
        groups=existing_groups(group for need in needs for group in need.groups),
        after=sorted({unit for need in needs for unit in need.units}),
        terminals=any(need.terminals for need in needs),
        reloads=True,
        megabytes=round(_BASE_MB + _MB_PER_STREAM * streams + _MB_PER_MODEL_MB * model_mb),
    )
