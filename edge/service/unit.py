"""Hardened systemd units: writing them, and installing them."""

import grp
import os
import pwd
import re
import stat
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from edge.service.systemd import STATE_ROOT
from firmware_bridge.errors import UserError
from firmware_bridge.transports.mqtt import BROKER_FILES, Broker

USER = "edgefuse"
UNITS = Path("/etc/systemd/system")
_HIDDEN = tuple(map(Path, ("/home", "/root", "/tmp", "/var/tmp", "/run/user")))  # by the sandbox
_NO_LOGIN = "/usr/sbin/nologin"
_TERMINALS = ("ttyACM", "ttyUSB", "ttyAMA", "ttyS", "rfcomm", "pts")
_CGROUP_CONTROLLERS = Path("/sys/fs/cgroup/cgroup.controllers")

_TEMPLATE = """\
[Unit]
Description={description}
After=network.target
{wants}StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={command}
Restart=always
RestartSec=3
RestartPreventExitStatus=78
WatchdogSec=30
TimeoutStopSec=15
MemoryMax={megabytes}M
Environment=ORT_DISABLE_TELEMETRY=1
User={user}
UMask=0027
{particulars}

CapabilityBoundingSet=
DevicePolicy=closed
LockPersonality=yes
MemoryDenyWriteExecute=yes
NoNewPrivileges=yes
PrivateTmp=yes
ProtectClock=yes
ProtectControlGroups=yes
ProtectHome=tmpfs
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
ProtectProc=invisible
ProtectSystem=strict
RemoveIPC=yes
RestrictAddressFamilies=AF_INET AF_INET6 AF_UNIX
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
SystemCallArchitectures=native
SystemCallErrorNumber=EPERM
SystemCallFilter=@system-service
SystemCallFilter=~@privileged @resources

[Install]
WantedBy=multi-user.target
"""


class Unit(NamedTuple):
    """A service that runs `edgefuse ARGUMENTS`, which must notify systemd and feed its watchdog."""

    name: str
    description: str
    arguments: Sequence[str | Path]
    state: Path  # the one folder that it may write
    reads: Sequence[Path] = ()  # files that it opens itself
    credentials: Mapping[str, Path] = {}  # secrets, which it finds in $CREDENTIALS_DIRECTORY by name
    groups: Sequence[str] = ()
    after: Sequence[str] = ()  # units that should start first
    terminals: bool = False  # whether it may open serial ports
    reloads: bool = False
    megabytes: int = 200

    def render(self) -> str:
        lines = ["ExecReload=/bin/kill -HUP $MAINPID"] if self.reloads else []
        if STATE_ROOT in self.state.parents and re.fullmatch(r"[\w/-]+", str(self.state), re.ASCII):
            lines += [f"StateDirectory={self.state.relative_to(STATE_ROOT)}", "StateDirectoryMode=0750"]
        else:
            lines.append(f"{'BindPaths' if _hidden(self.state) else 'ReadWritePaths'}={_quote(self.state)}")
        # Folders and not files, so that a model or config that is replaced is seen.
        lines += [f"BindReadOnlyPaths={_quote(path)}" for path in self._folders() if _hidden(path)]
        lines += [f"LoadCredential={name}:{_plain(path)}" for name, path in self.credentials.items()]
        if self.groups:
            lines.append(f"SupplementaryGroups={' '.join(self.groups)}")
        if self.terminals:
            lines += [f"DeviceAllow=char-{kind} rw" for kind in _TERMINALS]
        # -P, so that nothing in the working folder is imported.
        arguments = (_quote(str(part).replace("$", "$$")) for part in ("-P", "-m", "edge", *self.arguments))
        return _TEMPLATE.format(
            description=_plain(self.description),
            command=" ".join((_quote(sys.executable), *arguments)),
            wants="".join(f"Wants={unit}\nAfter={unit}\n" for unit in self.after),
            megabytes=self.megabytes,
            user=USER,
            particulars="\n".join(lines),
        )

    def install(self) -> Path:
        """Write the unit, and start it now and at every boot."""
        text, path = self.render(), UNITS / f"{self.name}.service"
        if not Path("/run/systemd/system").is_dir():
            raise UserError("systemd is not running here; add --print to see the unit")
        if os.geteuid():
            raise UserError("installing a service needs root; use sudo, or add --print to see the unit")
        for needed in (*self._folders(), *self.reads):
            if not needed.stat().st_mode & stat.S_IROTH:
                raise UserError(f"the service's user cannot read {needed}; move it under /etc or /opt")
        if USER not in (user.pw_name for user in pwd.getpwall()):
            _call("useradd", "--system", "--user-group", "--no-create-home", "--shell", _NO_LOGIN, USER)
        self._hand_over_state()
        path.write_text(text)
        _call("systemctl", "daemon-reload")
        _call("systemctl", "enable", path.name)
        _call("systemctl", "restart", path.name)
        return path

    def _folders(self) -> list[Path]:
        code = Path(__file__).parents[2]
        wanted = {Path(sys.prefix), Path(sys.base_prefix), code, *(path.parent for path in self.reads)}
        return sorted(path for path in wanted if wanted.isdisjoint(path.parents))

    def _hand_over_state(self) -> None:
        self.state.mkdir(parents=True, exist_ok=True)
        present = [path.name for path in self.state.iterdir()]
        # Never give away a folder that is used for something else, such as someone's home.
        if self.state.owner() != USER and any(not name.startswith(("edgefuse", "clips")) for name in present):
            raise UserError(f"{self.state} holds other files; give the service a folder of its own")
        _call("chown", "-R", f"{USER}:", "--", str(self.state))


def memory_cap_is_ignored(controllers: Path = _CGROUP_CONTROLLERS) -> bool:
    """Raspberry Pi OS starts its kernel without the controller that MemoryMax needs."""
    return controllers.exists() and "memory" not in controllers.read_text().split()


def broker_credentials(broker: Broker) -> dict[str, Path]:
    """The broker's files, under the credential names that the connection looks for."""
    return {key: Path(path).absolute() for key in BROKER_FILES if (path := getattr(broker, key))}


def existing_groups(names: Iterable[str | None]) -> list[str]:
    """systemd refuses to start a unit that names a group which the machine lacks."""
    return sorted(({group.gr_name for group in grp.getgrall()} - {"root"}).intersection(names))


def _hidden(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in _HIDDEN)


def _plain(text: str | Path) -> str:
    if not str(text).isprintable() or str(text).endswith("\\"):
        raise UserError(f"{str(text)!r} cannot be written in a unit file; rename it")
    return str(text).replace("%", "%%")


def _quote(text: str | Path) -> str:
    return '"' + _plain(text).replace("\\", "\\\\").replace('"', '\\"') + '"'


def _call(*command: str) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise UserError(f"`{' '.join(command)}` failed ({done.stderr.strip()}); see `journalctl -xe`")
