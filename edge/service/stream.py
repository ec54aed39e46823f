"""The one owner of a stream's state: its monitor, its alarms, its mute, and how long it has been blind."""

import logging
import math
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from edge.core.card import Severity
from edge.core.events import Alert, Dropped, Event, Fault, FollowUp, Held
from edge.core.monitor import Monitor, Status
from edge.service.clips import FALSE_ALARM
from edge.service.config import Reminders, StreamConfig
from edge.service.notices import Notices
from edge.service.sender import AlertSender
from edge.service.store import Store
from edge.service.stream_alerts import StreamAlerts
from edge.service.topics import BAND_BATTERY, BLIND, HELP, AlertMessage, Record, StreamState, timestamp
from edge.service.wearer import Questions
from edge.signals.profiles import profile_of
from edge.sources import Link
from edge.sources.band import Asked, BandEvent, Fine, Help
from firmware_bridge.errors import UserError

_STILL_SENDING = 1.5  # seconds since the last sample; bands send a block each second, or more often

log = logging.getLogger("edgefuse")


class Stream:
    def __init__(
        self,
        name: str,
        config: StreamConfig,
        monitor: Monitor,
        link: Link,
        reminders: Reminders,
        store: Store,
        sender: AlertSender,
        fed: bool,
    ) -> None:
        """A stream that speaks for a wildcard as a whole is not `fed` with samples."""
        self.name, self.config, self.monitor, self.link = name, config, monitor, link
        self.display_name = config.display_name if name == config.name else config.display_names.get(name)
        self.alerts = StreamAlerts(name, reminders, store, sender)
        self.saved_at = -math.inf
        self.summary: tuple[object, ...] = ()  # those parts of the state whose changes cannot wait
        self._store, self._sender, self._fed = store, sender, fed
        self._mute = self.alerts.mute
        self._logged_fault: Fault | None = None
        self._shown: StreamState | None = None
        self._profile = profile_of(monitor.model.card)
        self._notices = Notices(config.grace or self._profile.grace)

    @property
    def fault(self) -> Fault | None:
        """Why the stream cannot be judged."""
        return self._fault(self.monitor.status)

    @property
    def long_gone(self) -> bool:
        """Silent past its time-out, already reported, and with no alarm open."""
        return BLIND in self._notices.raised and self.link.silent and not self.alerts.alarms.open

    def restore(self, now: float) -> None:
        """Take up what was kept from the last run."""
        self.alerts.restore(now)
        self._notices.raised.update(notice.kind for notice in self.alerts.alarms.notices)
        self.monitor.mute(bool(self._mute.until))
        snapshot = self._store.get("baselines", self.name)
        self.link.known |= bool(snapshot) or self.name != self.config.name
        try:
            if snapshot:
                self.monitor.restore(snapshot)
        except UserError as error:
            # Set aside and not overwritten: the model that it suits may come back.
            self._store.put("baselines", f"{self.name} (set aside)", snapshot or b"")
            log.warning("%s: learning anew: %s", self.name, error)

    def save_baseline(self, now: float) -> None:
        if self.monitor.status.unsaved and self._store.restored and (snapshot := self.monitor.snapshot()):
            self._store.put("baselines", self.name, snapshot)
            self.saved_at = now

    def handle(self, event: Event, now: float) -> None:
        match event:
            case Alert() if held := self._mute.held_up_to(event.kind, event.t):
                self._release(held, now)
            case Alert():
                self._open(self._compose(event), now)
            case FollowUp():
                self.alerts.follow_up(event, now)
            case Held(alert):
                self.alerts.hold(self._compose(alert, held=True))
            case Dropped(alert):
                self.alerts.drop(self._mute.held_up_to(alert.kind, alert.t), "muted")
        if isinstance(event, Alert | Held):
            self.save_baseline(now)  # so that a lasting fault is not raised again after a restart

    def hear_band(self, event: BandEvent, now: float) -> None:
        match event:
            case Asked(question) if self.alerts.questions:
                self.alerts.questions.confirm(question)
            case Fine(question):
                self.alerts.cancel(question)
            case Help():
                reason = "the wearer is calling for help, with a long press of the band's button"
                self.alerts.call_for_help(self._own_alert(HELP, "critical", reason), now)

    def send_test(self) -> None:
        reason = "a test alert, sent on request; nothing has happened"
        message = self._own_alert("test", "info", reason, test=True)
        self._sender.post(message)
        self._sender.history.write(Record(alert=message, outcome="sent"))

    def mark(self, alert_id: str, real: bool, by: str | None) -> None:
        if not (policy := self.monitor.model.card.policy):
            raise UserError("this stream's model raises no alert that could be marked")
        self.alerts.mark(alert_id, policy.kind if real else FALSE_ALARM, real, by)

    def mute(self, seconds: float, by: str | None, now: float) -> None:
        self._mute.start(seconds, by, now)
        self.monitor.mute(True)

    def unmute(self) -> None:
        self._mute.end()
        self.monitor.mute(False)

    def relearn(self, now: float) -> None:
        self.monitor.relearn()
        self.save_baseline(now)

    def tick(self, elapsed: float, now: float) -> None:
        """End a mute, begin and end notices, stop waiting for the wearer, and repeat open alerts."""
        status, alerts, mute = self.monitor.status, self.alerts, self._mute
        if (fault := self._fault(status)) != self._logged_fault:
            self._logged_fault = fault
            level, text = (logging.WARNING, fault.text) if fault else (logging.INFO, "working again")
            log.log(level, "%s: %s", self.name, text)
        if mute.until and now >= mute.ends_at:
            self.unmute()
        elif mute.held and not mute.until:  # what the monitor has forgotten, as in a restart
            self._release(mute.held, now)
        self._tick_notices(fault or self._store.loss, elapsed, now)
        if alerts.alarms.alerts:
            alerts.wait_for_wearer(now, link_works=self._reachable(now))
            alerts.remind(now)
        self._sum_up(status, fault)

    def state(self, node_fault: Fault | None) -> StreamState | None:
        """All but the score. None for the first moments, while nothing is known: "ok" would be a guess."""
        status, card = self.monitor.status, self.monitor.model.card
        alarms, before = self.alerts.alarms.open, self._shown
        own, delivery = self._fault(status), self._sender.outbox.refusals.get(self.name)
        self._sum_up(status, own)
        limit = _past_limit(status.past_limit) if status.past_limit else None
        faults = [fault for fault in (own, delivery, self._store.loss, node_fault, limit) if fault]
        if self._fed and not (alarms or faults or status.ready or self.link.idle):
            return None
        learning = None if status.learning is None or not self._fed else round(status.learning, 2)
        self._shown = state = StreamState(
            state="ok" if learning is None else "learning",
            display_name=self.display_name,
            open_alarms=len(alarms),
            open_ids=[alert.id for alert in (*alarms, *self.alerts.alarms.notices)],
            past_limit=status.past_limit,
            notes=status.notes,
            standing=status.detail,
            learning=learning,
            band_battery=self.link.band.battery if self.link.band else None,
            band_battery_low=self._notices.battery_low,
            muted_until=self._mute.until,
            muted_by=self._mute.by,
            held=len(self._mute.held),
            threshold=status.threshold,
            label=status.label,
            model=card.name,
            signal=card.signal,
            device=self._profile.device,
        )
        if self.link.idle:
            state.state, state.idle_since = "idle", (before and before.idle_since) or timestamp()
        if faults:
            state.state, state.fault_code = "fault", faults[0].code
            state.fault = "; also, ".join(fault.text for fault in faults)
            lasting = before and before.fault_code == state.fault_code
            state.fault_since = before.fault_since if before and lasting else timestamp()
        if alarms:
            state.state, state.alarm = "alarm", alarms[-1]
            state.other_alarms = [replace(alarm, members=(), standing=None) for alarm in alarms[:-1]]
        return state

    def take_score(self) -> float | None:
        """The highest score since the last call."""
        peak = self.monitor.take_peak()
        latest = None if self.link.silent or self.link.idle else self.monitor.status.score
        return None if latest is None and not peak else round(max(peak, latest or 0.0), 3)

    def _fault(self, status: Status) -> Fault | None:
        """What the last samples showed is stale once the stream is idle."""
        return self.link.fault or (None if self.link.idle else status.fault)

    def _sum_up(self, status: Status, fault: Fault | None) -> None:
        self.summary = (fault, status.past_limit, self.link.idle, self._mute.until, self.alerts.revision)

    def _open(self, alert: AlertMessage, now: float) -> None:
        """Raise one of the monitor's alerts, and ask the wearer about it if the band can be answered."""
        band, seconds = self.link.band, self.config.ask_wearer
        if band and band.answerable and seconds and alert.kind in self._profile.asks_wearer:
            if self._reachable(now):
                self.alerts.questions = self.alerts.questions or Questions(band, seconds)
                self.alerts.questions.ask(alert.id, now)
                alert = replace(alert, wearer="asking", ask_seconds=seconds)
            else:
                alert = replace(alert, wearer="unreachable")
        self.alerts.open(alert, now)

    def _reachable(self, now: float) -> bool:
        """A band whose samples still come can be asked, whatever else is wrong with them."""
        return not self.link.fault or now - self.link.last_sample < _STILL_SENDING

    def _tick_notices(self, fault: Fault | None, elapsed: float, now: float) -> None:
        working = False if fault else (self.link.started or None)
        battery = self.link.band.battery if self.link.band else None
        wait = bool(self._mute.until) or self._sender.outbox.busy
        begun, ended = self._notices.tick(elapsed, working=working, battery=battery, wait=wait)
        if BLIND in begun and fault:
            self.alerts.open(self._own_alert(BLIND, "warning", fault.text, fault_code=fault.code), now)
        if BAND_BATTERY in begun:
            reason = f"the band's battery is down to {battery}%; charge it soon"
            self.alerts.open(self._own_alert(BAND_BATTERY, "warning", reason), now)
        for kind in ended:
            self.alerts.clear(kind)

    def _release(self, held: list[AlertMessage], now: float) -> None:
        for alert in self._mute.take(held):
            log.warning(
                "%s: %s alert %s is raised, now that the mute is over", self.name, alert.kind, alert.id
            )
            self._open(replace(alert, held_until=timestamp()), now)
            with suppress(UserError):
                self._sender.send_old_clip(self.name, alert.id, self.monitor.model.card.reads, retain=True)

    def _own_alert(self, kind: str, severity: Severity, reason: str, **more: Any) -> AlertMessage:
        return self._compose(
            Alert(kind=kind, severity=severity, t=self.monitor.status.t, reason=reason), **more
        )

    def _compose(self, alert: Alert, held: bool = False, **more: object) -> AlertMessage:
        signal = self.monitor.model.card.reads
        return self._sender.compose(self.name, alert, signal, held, display_name=self.display_name, **more)


def _past_limit(kinds: tuple[str, ...]) -> Fault:
    return Fault("past_limit", f"the readings are still past a limit: {', '.join(kinds).replace('_', ' ')}")
