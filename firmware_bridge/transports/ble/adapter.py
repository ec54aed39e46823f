"""This machine's Bluetooth adapter: finding devices with it, and saying why that cannot be done."""

import asyncio
import atexit
import logging
from typing import NamedTuple

from bleak import BleakScanner
from bleak.backends.device import BLEDevice
from bleak.exc import BleakBluetoothNotAvailableError
from dbus_fast import BusType, Message, MessageType, unpack_variants
from dbus_fast.aio import MessageBus

from firmware_bridge.transports.ble.loop import PolledLoop
from firmware_bridge.transports.port import PortError

_SCAN = 4.0  # seconds; bands advertise about once a second, or more often
_CANCEL_WAIT = 2.0  # seconds that a cancelled attempt may take to disconnect
_DBUS = ("org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus")
_BLUEZ_CHANGES = "type='signal',member='NameOwnerChanged',arg0='org.bluez'"

NO_BLUEZ = (
    "no_bluetooth",
    "the Bluetooth service is not running, or is restarting; see `systemctl status bluetooth`",
)
_OFF = (
    "bluetooth_off",
    "Bluetooth is turned off; run `sudo rfkill unblock bluetooth` and `bluetoothctl power on`",
)
_NO_ADAPTER = ("no_bluetooth", "this machine has no Bluetooth Low Energy adapter; plug one in")
_DENIED = ("bluetooth_denied", "no permission to use Bluetooth; add this user to the group bluetooth")
_TROUBLES = {  # by bleak's reason, or the last word of a D-Bus error's name
    "POWERED_OFF": _OFF,
    "NotReady": _OFF,
    "NO_BLUETOOTH": _NO_ADAPTER,
    "NO_BLE_CENTRAL_ROLE": _NO_ADAPTER,
    "DENIED_BY_SYSTEM": _DENIED,
    "AccessDenied": _DENIED,
    "ServiceUnknown": NO_BLUEZ,
    "NameHasNoOwner": NO_BLUEZ,
    "NoSuchUnit": NO_BLUEZ,
    "NoReply": NO_BLUEZ,
}

# Its warnings would come with every retry, and the stream's fault says the same.
logging.getLogger("bleak").setLevel(logging.ERROR)


class Advertisement(NamedTuple):
    address: str
    name: str
    services: list[str]
    strength: int  # dBm


class Adapter:
    """What all the attempts to reach a device share. It lasts for as long as one BlueZ process does.

    bleak remembers BlueZ's devices for each event loop, and does not notice when BlueZ dies. So this watches
    for that itself, cancels every attempt, and leaves the next to start afresh.
    """

    _current: Adapter | None = None

    def __init__(self) -> None:
        self.loop = PolledLoop()
        self.turn = asyncio.Lock()  # to scan, or to connect to one device: some adapters cannot do two things
        self.attempts: set[asyncio.Task[None]] = set()
        self._bus: MessageBus | None = None
        self._watching = self.loop.create_task(self._watch_bluez())
        self._sought: set[str] = set()
        self._scanning: asyncio.Task[BLEDevice | None] | None = None
        atexit.register(self.close)

    @classmethod
    def shared(cls) -> Adapter:
        cls._current = cls._current or cls()
        return cls._current

    def end(self, attempt: asyncio.Task[None]) -> None:
        """It waits for the attempt to disconnect, or BlueZ would keep the device after we have gone."""
        self.loop.cancel([attempt], _CANCEL_WAIT)
        self.attempts.remove(attempt)
        if not self.attempts and Adapter._current is not self:
            self.close()

    def close(self) -> None:
        atexit.unregister(self.close)
        self._retire()
        if self._bus:
            self._bus.disconnect()
        self.loop.cancel(asyncio.all_tasks(self.loop), _CANCEL_WAIT)
        self.loop.close()

    async def find(self, address: str) -> BLEDevice | None:
        """One scan looks for every missing device, so that those that are away delay no other's return."""
        if device := await self._still_connected(address):
            return device
        self._sought.add(address)
        try:
            while True:
                if not self._scanning or self._scanning.done():
                    self._scanning = asyncio.create_task(self._scan())
                device = await _shared_result(self._scanning)
                if not device or device.address == address:
                    return device
        finally:
            self._sought.discard(address)

    async def _scan(self) -> BLEDevice | None:
        found: asyncio.Future[BLEDevice] = self.loop.create_future()

        def on_advertisement(device: BLEDevice, _: object) -> None:
            if device.address in self._sought and not found.done():
                found.set_result(device)

        async with self.turn, BleakScanner(on_advertisement):
            await asyncio.wait([found], timeout=_SCAN)
        return found.result() if found.done() else None

    async def _still_connected(self, address: str) -> BLEDevice | None:
        """BlueZ keeps a connection whose program was killed, and a connected device does not advertise."""
        try:
            bus = await _shared_result(self._watching)
        except Exception:
            self._retire()
            raise
        question = Message("org.bluez", "/", "org.freedesktop.DBus.ObjectManager", "GetManagedObjects")
        if (reply := await bus.call(question)).message_type == MessageType.ERROR:
            return None  # the scan will say why
        for path, interfaces in reply.body[0].items():
            device = unpack_variants(interfaces.get("org.bluez.Device1", {}))
            if device.get("Address") == address and device.get("Connected"):
                return BLEDevice(address, device.get("Name"), {"path": path, "props": device})
        return None

    async def _watch_bluez(self) -> MessageBus:
        def on_message(message: Message) -> None:
            if message.member == "NameOwnerChanged":
                self._retire()

        self._bus = bus = await MessageBus(bus_type=BusType.SYSTEM).connect()
        bus.add_message_handler(on_message)
        self._hang_up = asyncio.gather(bus.wait_for_disconnect(), return_exceptions=True)  # type: ignore[no-untyped-call]
        self._hang_up.add_done_callback(lambda _: self._retire())
        await bus.call(Message(*_DBUS, "AddMatch", signature="s", body=[_BLUEZ_CHANGES]))
        return bus

    def _retire(self) -> None:
        if Adapter._current is self:
            Adapter._current = None
            for attempt in self.attempts - {asyncio.current_task(self.loop)}:
                attempt.cancel()


async def _shared_result[Result](task: asyncio.Task[Result]) -> Result:
    """Wait for a task that several attempts share, and that goes on if this one is cancelled.

    It may fail after all who wait have gone. That is no error, but `asyncio.shield` would log it as one.
    """
    try:
        await asyncio.wait([task])
    except asyncio.CancelledError:
        task.add_done_callback(lambda _: task.cancelled() or task.exception())  # asking marks it as seen
        raise
    return task.result()


def scan(seconds: float) -> list[Advertisement]:
    """The devices that advertise, the nearest first. Raises PortError."""
    try:
        found = asyncio.run(BleakScanner.discover(seconds, return_adv=True)).values()
    except Exception as error:  # bleak and D-Bus raise all kinds
        unexplained = PortError("no_bluetooth", f"cannot scan ({error}); try again")
        raise adapter_trouble(error) or unexplained from None
    heard = (
        Advertisement(device.address, said.local_name or device.name or "", said.service_uuids, said.rssi)
        for device, said in found
    )
    return sorted(heard, key=lambda advertisement: -advertisement.strength)


def adapter_trouble(error: Exception) -> PortError | None:
    """Why no device at all can be reached, if that is what the error means."""
    if isinstance(error, FileNotFoundError | ConnectionRefusedError):  # there is no D-Bus
        return PortError(*NO_BLUEZ)
    if isinstance(error, BleakBluetoothNotAvailableError):
        trouble = _TROUBLES.get(error.reason.name)
    else:
        trouble = _TROUBLES.get(getattr(error, "dbus_error", "").rpartition(".")[2])
    return PortError(*trouble) if trouble else None
