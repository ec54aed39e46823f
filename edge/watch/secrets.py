"""Notification URLs, and the page's token and key, which stay out of the process list by living in files."""

from collections.abc import Iterable
from pathlib import Path

from firmware_bridge.errors import UserError
from firmware_bridge.settings import credential, read_text


def read_secrets(path: Path, name: str) -> list[str]:
    """The lines of a file, or of the credential of that name, less blank ones and comments."""
    lines = [line.strip() for line in read_text(credential(name) or path, 64 << 10, "64 kB").splitlines()]
    if found := [line for line in lines if line and not line.startswith("#")]:
        return found
    raise UserError(f"{path} is empty; put one value on each line")


def write_secrets(path: Path, lines: Iterable[str]) -> None:
    try:
        path.parent.mkdir(exist_ok=True)
        path.unlink(missing_ok=True)  # so that it is never, even briefly, readable by others
        path.touch(0o600, exist_ok=False)
        path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    except PermissionError:
        raise UserError(f"writing {path} needs root; use sudo, or add --print to see the unit") from None
