"""The page's web server: a few fixed files, a long poll for the fleet, clips, and commands."""

import mimetypes
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from io import StringIO
from pathlib import Path
from socketserver import ThreadingTCPServer
from threading import BoundedSemaphore, Thread
from time import sleep
from typing import Any
from urllib.parse import parse_qsl

import msgspec

from edge.service.history import write_csv
from edge.service.topics import Command
from edge.watch.alerts import time_of
from edge.watch.notify.notifier import Notifier
from edge.watch.viewer import Viewer
from edge.watch.web.access import Access
from edge.watch.web.snapshot import PageQuery, snapshot
from firmware_bridge.errors import UserError

MAX_CONNECTIONS = 64
MAX_BODY = 1024
_PACE = 0.25  # the least time between a page's updates
_LONG_POLL = 2.0  # seconds; scores wait this long, and a much longer silence means that the server is gone

_PAGE = Path(__file__).with_name("page")
_FILES = {f"/{file.name}": file for file in _PAGE.iterdir() if file.suffix in mimetypes.types_map}
_FILES["/"] = _PAGE / "index.html"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "manifest-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@contextmanager
def serve(viewer: Viewer, notifier: Notifier | None, access: Access, port: int) -> Iterator[str]:
    """Serve the page in the background, and give its address."""
    try:
        server = _Server(viewer, notifier, access, port)
    except OSError as error:
        where = f"{access.bind} port {port} ({error.strerror})"
        raise UserError(f"cannot serve the page on {where}; choose another with --host or --port") from None
    with server:
        Thread(target=server.serve_forever, daemon=True).start()
        host = socket.gethostname() if access.bind in ("0.0.0.0", "::") else access.bind
        try:
            scheme = "https" if access.tls else "http"
            yield f"{scheme}://{f'[{host}]' if ':' in host else host}:{server.server_address[1]}/"
        finally:
            server.shutdown()


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = MAX_CONNECTIONS

    def __init__(self, viewer: Viewer, notifier: Notifier | None, access: Access, port: int) -> None:
        self.viewer, self.notifier, self.access = viewer, notifier, access
        self._slots = BoundedSemaphore(MAX_CONNECTIONS)
        self.address_family = socket.AF_INET6 if ":" in access.bind else socket.AF_INET
        super().__init__((access.bind, port), _Handler)
        if access.tls:  # the handshake is left to each request's thread, so a slow one holds up no other
            self.socket = access.tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._slots.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            super().finish_request(request, client_address)
        finally:
            self._slots.release()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # browsers hang up all the time
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        access, host = self.server.access, self.headers.get("Host", "")
        if not access.knows_host(host):
            self._refuse(HTTPStatus.FORBIDDEN, "this host name is not allowed; add it with --allow-host")
        elif not access.knows_origin(self.headers.get("Origin"), host):
            self._refuse(HTTPStatus.FORBIDDEN, "other sites may not use this page")
        elif self.command == "GET" and path in _FILES:
            self._reply(_FILES[path].read_bytes(), mimetypes.types_map[_FILES[path].suffix])
        elif not access.knows_token(self.headers.get("Authorization", "")):
            self._refuse(HTTPStatus.UNAUTHORIZED, "the token is missing or wrong")
        else:
            self._answer(path, dict(parse_qsl(query)))

    do_POST = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """The terminal is for alerts."""

    def _answer(self, path: str, query: dict[str, str]) -> None:
        node, stream = query.get("node", ""), query.get("stream", "")
        try:
            match self.command, path:
                case "GET", "/api/fleet":
                    self._reply(self._fleet(msgspec.convert(query, PageQuery, strict=False)))
                case "GET", "/api/clip":
                    self._reply(self._clip(node, stream, query.get("id", "")))
                case "GET", "/api/history.csv":
                    self._reply(self._history(), "text/csv")
                case "POST", "/api/command":
                    self.server.viewer.send(node, stream, self._read_command())
                    self._reply(b"{}")
                case _:
                    self._refuse(HTTPStatus.NOT_FOUND, "there is nothing at this address")
        except UserError as error:
            self._refuse(HTTPStatus.CONFLICT, str(error))
        except ValueError as error:
            self._refuse(HTTPStatus.BAD_REQUEST, f"this request is not valid: {error}")

    def _fleet(self, query: PageQuery) -> bytes:
        viewer = self.server.viewer
        if query.after is not None:
            sleep(_PACE)  # here, because a browser slows the timers of a hidden tab
        with viewer.changed:
            viewer.changed.wait_for(lambda: viewer.version != query.after, _LONG_POLL)
            shown = snapshot(viewer.fleet, self.server.notifier, query)
            return msgspec.json.encode({"version": viewer.version, **shown})

    def _history(self) -> bytes:
        log, text = self.server.viewer.fleet.alerts, StringIO()
        with self.server.viewer.changed:
            write_csv(sorted(log.gravest_open() + log.newest_past(), key=time_of), text)
        return text.getvalue().encode("utf-8-sig")  # without the mark, Excel garbles names that are not ASCII

    def _clip(self, node: str, stream: str, alert_id: str) -> bytes:
        """An older clip is asked of the device, which publishes it before it replies."""
        viewer, key = self.server.viewer, (node, stream, alert_id)
        if key not in viewer.fleet.clips:
            viewer.send(node, stream, Command(command="clip", id=alert_id))
        if clip := viewer.fleet.clips.get(key):
            return clip
        raise UserError("the device sent it, but it did not arrive; the broker may limit a message's size")

    def _read_command(self) -> Command:
        length = int(self.headers.get("Content-Length", ""))
        # A form on another site cannot send this type.
        if self.headers.get_content_type() != "application/json" or not 0 < length <= MAX_BODY:
            raise ValueError(f"send application/json, of {MAX_BODY} bytes at most")
        return msgspec.json.decode(self.rfile.read(length), type=Command)

    def _refuse(self, status: HTTPStatus, reason: str) -> None:
        self._reply(reason.encode(), "text/plain", status)

    def _reply(self, body: bytes, kind: str = "application/json", status: HTTPStatus = HTTPStatus.OK) -> None:
        self.send_response_only(status)
        charset = "; charset=utf-8" if kind.startswith("text/") else ""
        content = {"Content-Type": kind + charset, "Content-Length": str(len(body))}
        for name, value in (_HEADERS | content).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
