import logging
import os
import signal
from pathlib import Path

import click


@click.command()
@click.argument("config", type=click.Path(path_type=Path))
def command(config: Path) -> None:
    """Run the service that CONFIG describes. SIGHUP reloads its models, and SIGTERM stops it."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # a reload during start-up has nothing to do
    from edge.service.service import serve

    when = "" if "JOURNAL_STREAM" in os.environ else "%(asctime)s "
    logging.basicConfig(level=logging.INFO, format=f"{when}%(levelname)s %(message)s")
    serve(config)
