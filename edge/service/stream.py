"""The one owner of a stream's state: its monitor, its alarms, its mute and its notices.

Everything that happens to a stream comes in here: the monitor's events, the band's button, and time.
"""

import logging
import math
from contextlib import suppress

from msgspec.structs import replace

from edge.core.card import Severity
from edge.core.events import Alert, Dropped, Event, Fault, FollowUp, Held
from edge.core.monitor import Monitor, Status
from edge.service.alarms import Alarms
from edge.service.config import StreamConfig
from edge.service.mute import Mute
from edge.service.notices import Notices
from edge.service.sender import AlertSender
from edge.service.topics import BAND_BATTERY, BLIND, HELP, AlertMessage, Record, StreamState, timestamp
from edge.signals.profiles import profile_of
from edge.sources import Link
from edge.sources.band import Asked, BandEvent, Fine, Help
from firmware_bridge.errors import UserError

_STILL_SENDING = 1.5  # seconds since the last sample; bands send a block each second, or more often

log = logging.getLogger("edgefuse")


class Stream:
    def __init__(
        self, name: str, config: StreamConfig, monitor: Monitor, link: Link, sender: AlertSender, fed: bool
    ) -> None:
        """A stream that speaks for a wildcard as a whole is not `fed` with samples."""
        self.name, self.config, self.monitor, self.link = name, config, monitor, link
        self.display_name = config.display_name if name == config.name else config.display_names.get(name)
        self.alarms, self._mute = Alarms(name, sender), Mute(name, sender)
        self.saved_at = -math.inf
        self.summary: tuple[object, ...] = ()  # those parts of the state whose changes cannot wait
        self._sender, self._store, self._fed = sender, sender.store, fed
        self._logged_fault: Fault | None = None
        self._last_state: StreamState | None = None
        self._profile = profile_of(monitor.model.card)
        self._notices = Notices(config.grace or self._profile.grace)

    @property
    def fault(self) -> Fault | None:
        """Why the stream cannot be judged."""
        return self._fault(self.monitor.status)

    @property
    def long_gone(self) -> bool:
        """Silent past its time-out, already reported, and with no alarm open or held."""
        return (
            BLIND in self._notices.raised and self.link.silent and not (self.alarms.open or self._mute.held)
        )

    def restore(self, now: float) -> None:
        """Take up what was kept from the last run."""
        self.alarms.restore(now)
        self._notices.raised.update(notice.kind for notice in self.alarms.notices)
        self._mute.restore(now)
        self.monitor.mute(bool(self._mute.until))
        snapshot = self._store.get("baselines", self.name)
        self.link.known |= bool(snapshot) or self.name != self.config.name
        if snapshot:
            try:
                self.monitor.restore(snapshot)
            except UserError as error:
                # It is set aside and not overwritten, because the model that it suits may come back.
                self._store.put("baselines", f"{self.name} (set aside)", snapshot)
                log.warning("%s: learning anew: %s", self.name, error)

    def save_baseline(self, now: float) -> None:
        if self.monitor.status.unsaved and self._store.restored and (snapshot := self.monitor.snapshot()):
            self._store.put("baselines", self.name, snapshot)
            self.saved_at = now

    def handle(self, event: Event, now: float) -> None:
        match event:
            case Alert() if held := self._held_up_to(event):  # the monitor raises it again after a mute
                self._release(held, now)
            case Alert():
                self._raise(self._compose(event), now)
            case Held(alert):
                self._mute.hold(self._compose(alert, held=True))
            case Dropped(alert):
                for each in self._held_up_to(alert):
                    self._mute.drop(each, "muted")
            case FollowUp():
                self._follow_up(event, now)
        if isinstance(event, Alert | Held):
            self.save_baseline(now)  # so that a lasting fault is not raised again after a restart

    def hear_band(self, event: BandEvent, now: float) -> None:
        match event:
            case Asked(question):
                self.alarms.questions.confirm(question)
            case Fine(question):
                self.alarms.cancel(question)
            case Help():
                reason = "the wearer is calling for help, with a long press of the band's button"
                self.alarms.add(self._own_alert(HELP, "critical", reason), now)
                for alert_id in self.alarms.questions.give_up():
                    self.alarms.end_question(alert_id, "no_answer", now)

    def send_test(self) -> None:
        alert = self._own_alert("test", "info", "a test alert, sent on request; nothing has happened")
        alert.test = True
        self._sender.post(alert)
        self._sender.history.write(Record(alert, "sent"))

    def mute(self, seconds: float, by: str | None, now: float) -> None:
        self._mute.start(seconds, by, now)
        self.monitor.mute(True)

    def unmute(self) -> None:
        self._mute.end()
        self.monitor.mute(False)

    def tick(self, elapsed: float, now: float) -> None:
        """End a mute, begin and end notices, stop waiting for the wearer, and repeat open alerts."""
        status, alarms, mute = self.monitor.status, self.alarms, self._mute
        if (fault := self._fault(status)) != self._logged_fault:
            self._logged_fault = fault
            level, text = (logging.WARNING, fault.text) if fault else (logging.INFO, "working again")
            log.log(level, "%s: %s", self.name, text)
        if mute.until and now >= mute.ends_at:
            self.unmute()
        elif mute.held and not mute.until:  # the monitor has forgotten these, as it does in a restart
            self._release(list(mute.held), now)
        self._tick_notices(fault or self._store.loss, elapsed, now)
        if alarms.alerts:
            for alert_id, why in alarms.questions.tick(now, link_works=self._reachable(now)).items():
                alarms.end_question(alert_id, why, now)
            alarms.remind(now)
        self._sum_up(status, fault)

    def state(self, node_fault: Fault | None) -> StreamState | None:
        """All but the score. None for the first moments, while nothing is known: "ok" would be a guess."""
        status, card = self.monitor.status, self.monitor.model.card
        alarms, before = self.alarms.open, self._last_state
        own, delivery = self._fault(status), self._sender.outbox.refusals.get(self.name)
        self._sum_up(status, own)
        limit = _past_limit(status.past_limit) if status.past_limit else None
        faults = [fault for fault in (own, delivery, self._store.loss, node_fault, limit) if fault]
        if self._fed and not (alarms or faults or status.ready or self.link.idle):
            return None
        learning = None if status.learning is None or not self._fed else round(status.learning, 2)
        self._last_state = state = StreamState(
            state="ok" if learning is None else "learning",
            display_name=self.display_name,
            open_alarms=len(alarms),
            open_ids=[alert.id for alert in (*alarms, *self.alarms.notices)],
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
        self.summary = (fault, status.past_limit, self.link.idle, self._mute.until, self.alarms.revision)

    def _raise(self, alert: AlertMessage, now: float) -> None:
        """Open an alarm for one of the monitor's alerts, and ask the wearer if the band can be answered."""
        band, seconds = self.link.band, self.config.ask_wearer
        if band and band.answerable and seconds and alert.kind in self._profile.asks_wearer:
            if self._reachable(now):
                self.alarms.questions.ask(alert.id, band, seconds, now)
                alert.wearer, alert.ask_seconds = "asking", seconds
            else:
                alert.wearer = "unreachable"
        self.alarms.add(alert, now)

    def _follow_up(self, news: FollowUp, now: float) -> None:
        """Add news of the wearer to the alert that it is about, if that is still open or held."""
        about = (news.kind, news.about, self._sender.boot)
        for alert in self._mute.held:
            if (alert.kind, alert.t, alert.boot) == about:
                self._mute.follow_up(alert, news.text)
        for alert in self.alarms.open:
            if (alert.kind, alert.t, alert.boot) == about:
                self.alarms.amend(alert.id, "follow_up", now, follow_up=news.text)

    def _reachable(self, now: float) -> bool:
        """A band whose samples still come can be asked, whatever else is wrong with them."""
        return not self.link.fault or now - self.link.last_sample < _STILL_SENDING

    def _tick_notices(self, fault: Fault | None, elapsed: float, now: float) -> None:
        working = False if fault else (self.link.started or None)  # None until a sample has come
        battery = self.link.band.battery if self.link.band else None
        wait = bool(self._mute.until) or self._sender.outbox.busy
        begun, ended = self._notices.tick(elapsed, working=working, battery=battery, wait=wait)
        if BLIND in begun and fault:
            notice = self._own_alert(BLIND, "warning", fault.text)
            notice.fault_code = fault.code
            self.alarms.add(notice, now)
        if BAND_BATTERY in begun:
            reason = f"the band's battery is down to {battery}%; charge it soon"
            self.alarms.add(self._own_alert(BAND_BATTERY, "warning", reason), now)
        if ended:
            self.alarms.close([each.id for each in self.alarms.notices if each.kind in ended], "cleared")

    def _held_up_to(self, alert: Alert) -> list[AlertMessage]:
        """If the mute holds this alert: the earlier held ones of its kind, and then itself."""
        same = [held for held in self._mute.held if held.kind == alert.kind]
        times = [held.t for held in same]
        return same[: times.index(alert.t) + 1] if alert.t in times else []

    def _release(self, held: list[AlertMessage], now: float) -> None:
        for alert in held:
            log.warning(
                "%s: %s alert %s is raised, now that the mute is over", self.name, alert.kind, alert.id
            )
            self._mute.take(alert)
            self._raise(replace(alert, held_until=timestamp()), now)
            with suppress(UserError):
                self._sender.send_old_clip(self.name, alert.id, self.monitor.model.card.reads, retain=True)

    def _own_alert(self, kind: str, severity: Severity, reason: str) -> AlertMessage:
        return self._compose(Alert(kind=kind, severity=severity, t=self.monitor.status.t, reason=reason))

    def _compose(self, alert: Alert, held: bool = False) -> AlertMessage:
        return self._sender.compose(self.name, self.display_name, alert, self.monitor.model.card.reads, held)


def _past_limit(kinds: tuple[str, ...]) -> Fault:
    return Fault("past_limit", f"the readings are still past a limit: {', '.join(kinds).replace('_', ' ')}")
