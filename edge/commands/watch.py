import logging
import math
import os
import signal
from contextlib import ExitStack, suppress
from pathlib import Path
from select import select
from time import monotonic
from typing import Any, NamedTuple

import click
from rich.live import Live

from edge.commands.options import broker_options
from edge.service.systemd import STATE_ROOT, Watchdog, notify
from edge.service.unit import Unit, broker_credentials
from edge.watch import messages, terminal
from edge.watch.notify.notifier import Notifier
from edge.watch.notify.recipients import Recipient, open_recipients
from edge.watch.secrets import read_secrets, write_secrets
from edge.watch.viewer import Viewer
from edge.watch.web.access import Access
from edge.watch.web.server import serve
from firmware_bridge.errors import UserError
from firmware_bridge.settings import credential
from firmware_bridge.transports.mqtt import Broker, Connection

INSTALLED_URLS = Path("/etc/edgefuse")  # where the service keeps URLs that were given on the command line
_TICK = 0.25  # seconds that the loop waits for a message, and the least between two drawings of the table
_QUIET_REDRAW = 2.0  # seconds between drawings while there is no news, for scores and a resized terminal
_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)
_SECONDS = click.FloatRange(0, 86_400)

log = logging.getLogger("edgefuse")


class _Options(NamedTuple):
    as_json: bool
    web: bool
    host: str
    port: int
    token: str | None
    token_file: Path | None
    allow_host: tuple[str, ...]
    https_file: Path | None
    notify: tuple[str, ...]
    notify_file: Path | None
    escalate: tuple[str, ...]
    escalate_file: Path | None
    escalate_after: float
    offline_after: float
    state_dir: Path | None

    def access(self) -> Access:
        token = read_secrets(self.token_file, "token_file")[0] if self.token_file else self.token
        pem = (credential("https_file") or self.https_file) if self.https_file else None
        return Access(self.host, token, self.allow_host, pem)

    def url_lists(self) -> list[_UrlList]:
        """Those of the two lists that were given."""
        first = _UrlList("notify", self.notify, self.notify_file)
        second = _UrlList("escalate", self.escalate, self.escalate_file)
        return [each for each in (first, second) if each.typed or each.file]

    def recipients(self) -> list[Recipient]:
        found = []
        for each in self.url_lists():
            found += open_recipients(each.read(), second=each.option == "escalate")
        return found


class _UrlList(NamedTuple):
    option: str
    typed: tuple[str, ...]  # on the command line
    file: Path | None

    @property
    def installed_file(self) -> Path:
        if self.file and not self.typed:
            return self.file.absolute()
        return INSTALLED_URLS / f"{self.option}-urls"

    def read(self) -> list[str]:
        from_file = read_secrets(self.file, f"{self.option}_file") if self.file else []
        return list(dict.fromkeys([*self.typed, *from_file]))


@click.command()
@click.argument("url", default=Broker().url)
@click.option("--json", "as_json", is_flag=True, help="Print each alert as a line of JSON.")
@click.option("--web", is_flag=True, help="Serve a live page.")
@click.option(
    "--host",
    default="127.0.0.1",
    metavar="ADDRESS",
    help="Where to serve it. Beyond loopback, it needs a token.",
)
@click.option(
    "--port", default=8470, type=click.IntRange(0, 65535), metavar="N", help="Its port: 8470, or 0 for any."
)
@click.option("--token-file", type=_FILE, help="A file that holds the page's token.")
@click.option("--token", envvar="EDGEFUSE_TOKEN", help="The token itself; better set as EDGEFUSE_TOKEN.")
@click.option("--allow-host", multiple=True, metavar="NAME", help="Another name that the page is reached by.")
@click.option("--https-file", type=_FILE, help="Serve HTTPS, with the certificate and key in this file.")
@click.option("--notify", multiple=True, metavar="URL", help="Send alerts to this Apprise URL. Repeatable.")
@click.option("--notify-file", type=_FILE, help="Apprise URLs, one a line, kept out of the process list.")
@click.option("--escalate", multiple=True, metavar="URL", help="Send unanswered alarms here too. Repeatable.")
@click.option("--escalate-file", type=_FILE, help="Those URLs, one a line.")
@click.option(
    "--escalate-after",
    default=300.0,
    type=_SECONDS,
    metavar="SECONDS",
    help="How long an alarm may go unanswered first (300).",
)
@click.option(
    "--offline-after",
    default=10.0,
    type=_SECONDS,
    metavar="SECONDS",
    help="Notify when a node has been offline this long (10).",
)
@click.option(
    "--state-dir", type=click.Path(file_okay=False, path_type=Path), help="Where unsent notifications wait."
)
@click.option("--install", is_flag=True, help="Run --web or --notify as a systemd service.")
@click.option("--print", "print_only", is_flag=True, help="Print that service's unit, and change nothing.")
@broker_options
def command(broker: Broker, install: bool, print_only: bool, **values: Any) -> None:
    """Show the nodes, streams and alerts on the broker at URL (default: mqtt://127.0.0.1:1883)."""
    options = _Options(**values)
    for_page = options.token_file or options.https_file or options.allow_host or options.host != "127.0.0.1"
    if for_page and not options.web:
        raise UserError("--host, --token-file, --https-file and --allow-host are for the page; add --web")
    if (options.escalate or options.escalate_file) and not (options.notify or options.notify_file):
        raise UserError("--escalate is for alarms that the first people do not answer; add --notify for them")
    if install or print_only:
        _install(broker, options, print_only)
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logging.basicConfig(format="edgefuse: %(message)s")
    log.setLevel(logging.INFO)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        _watch(broker, options, stack)


def _watch(broker: Broker, options: _Options, stack: ExitStack) -> None:
    host, port = broker.address
    recipients = options.recipients()
    access = options.access() if options.web else None
    is_service = bool(access or recipients)
    leaves = ["alert"]
    if is_service or not options.as_json:
        leaves += ["status", "health", "state", "history", "outcome"]
    if options.web:
        leaves += ["clip", "reply"]
    viewer = Viewer(Connection(broker, subscriptions=messages.subscriptions(*leaves)))
    notifier = table = None
    if recipients:
        home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
        folder = options.state_dir or home / "edgefuse-watch" / f"{host}-{port}"
        delays = options.escalate_after, options.offline_after
        notifier = stack.enter_context(Notifier(broker, viewer.fleet, recipients, folder, *delays))
    if access:
        log.info("the page is at %s", stack.enter_context(serve(viewer, notifier, access, options.port)))
    stack.enter_context(viewer.connection)
    if not is_service and not options.as_json and terminal.can_redraw():
        table = stack.enter_context(terminal.live_table(viewer.fleet, f"{host}:{port}"))
    _follow(viewer, notifier, table, as_json=options.as_json, wait_for_broker=is_service)


def _follow(
    viewer: Viewer, notifier: Notifier | None, table: Live | None, *, as_json: bool, wait_for_broker: bool
) -> None:
    """Run until interrupted. Unless `wait_for_broker`, a broker that is away at the start is an error."""
    connections = [each.connection for each in (viewer, notifier) if each]
    watchdog, last_problem = Watchdog(), viewer.fleet.problem
    drawn_version, drawn_at = -1, -math.inf
    notify("READY=1")
    while all(connection.alive for connection in connections):
        select(connections, [], [], _TICK)
        now = monotonic()
        watchdog.feed(now)
        changes = viewer.receive(now)
        if notifier:
            notifier.step(changes, now)
        if (problem := viewer.fleet.problem) != last_problem:
            if problem and not wait_for_broker:
                raise UserError(problem)
            wait_for_broker, last_problem = True, problem
            if not table:
                log.info("%s", problem or "connected, and watching")
        if not table:
            for change in changes:
                terminal.print_change(change, as_json=as_json)
        elif now - drawn_at >= (_QUIET_REDRAW if viewer.version == drawn_version else _TICK):
            drawn_version, drawn_at = viewer.version, now
            table.refresh()
    raise UserError("the connection to the broker has stopped working; start this again")


def _install(broker: Broker, options: _Options, print_only: bool) -> None:
    """Everything is checked here, so that a mistake is an error now and not a failing service later."""
    Connection(broker)
    state = (options.state_dir or STATE_ROOT / "edgefuse-watch").absolute()
    credentials = broker_credentials(broker)
    arguments: list[str | Path] = ["watch", broker.url, "--protocol", str(broker.protocol)]
    arguments += ["--username", broker.username] if broker.username else []
    if options.web:
        if options.token and not options.token_file:
            raise UserError("a unit file is no place for a token; put it in a file, and use --token-file")
        options.access()
        files = {"token_file": options.token_file, "https_file": options.https_file}
        credentials |= {name: path.absolute() for name, path in files.items() if path}
        arguments += ["--web", "--host", options.host, "--port", str(options.port)]
        arguments += [f"--allow-host={name}" for name in options.allow_host]
    lists = options.url_lists()
    if options.recipients():
        credentials |= {f"{each.option}_file": each.installed_file for each in lists}
        arguments += ["--escalate-after", f"{options.escalate_after:g}"] if len(lists) > 1 else []
        arguments += ["--offline-after", f"{options.offline_after:g}", "--state-dir", state]
    elif not options.web:
        raise UserError("a service needs something to do; add --notify, --notify-file or --web")
    for name, path in credentials.items():
        arguments += [f"--{name.replace('_', '-')}", path]
    unit = Unit(
        "edgefuse-watch", "edgefuse page and notifications", arguments, state, credentials=credentials
    )
    typed_lists = [each for each in lists if each.typed]
    if print_only:
        click.echo(unit.render(), nl=False)
        for each in typed_lists:
            click.echo(f"edgefuse: this unit reads its URLs from {each.installed_file}, one a line", err=True)
        return
    for each in typed_lists:
        write_secrets(each.installed_file, each.read())
    click.echo(f"Installed and started {unit.install()}. Follow it with: journalctl -fu {unit.name}")
