"""The real service, broker, notifier and browser together, as a carer and a pack's owner meet them."""

import csv
import threading

import pytest
from playwright.sync_api import expect

from firmware_bridge.recording_writer import RecordingWriter
from firmware_bridge.signals import WRIST
from firmware_bridge.simulated.wristband import simulate
from tests.edge.watch.web.device import banner_is, button
from tests.harness import Client, edgefuse, wait_until
from tests.node import Node
from tests.toys import spike_model, worn


class WornBand(threading.Thread):
    """Sends samples and its status each second, and buzzes when it is asked to."""

    def __init__(self, url):
        super().__init__()
        self.status = {"asked": 0, "fine": 0, "help": 0, "battery": 80}
        self.falls, self.hears = 0, True
        self._url, self._taken_off = url, threading.Event()

    def run(self):
        with Client(self._url, ["band/buzzer"]) as client:
            second = 0
            while not self._taken_off.wait(1):
                second += 1
                orders = [message.payload.split() for message in client.messages() if self.hears]
                self.status["asked"] = next(
                    (int(order[1]) for order in orders[::-1] if order[0] == b"ask"), 0
                )
                falling = self.falls and second % 6 == 0  # far enough apart to be separate alerts
                self.falls -= bool(falling)
                samples = worn(1, spikes=[0.5] if falling else [], seed=second)
                rows = dict(zip(WRIST.channels, samples.T.tolist(), strict=True))
                client.publish("band", {"t": second, "rate": 25, **rows})
                client.publish("band/button", self.status)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._taken_off.set()
        self.join()


def test_a_real_fall_is_answered_and_is_still_there_after_watch_restarts(
    tmp_path, broker, client, watch, page
):
    with RecordingWriter(tmp_path / "fall.csv", WRIST) as recording:
        recording.write(simulate([("walking", 10), ("fall", 3), ("lying", 10)]))
    band = {
        "name": "wrist",
        "display_name": "Mum",
        "model": "wrist-fall",
        "serial": {"port": tmp_path / "tty"},
    }
    with Node(tmp_path, broker.url, [band]) as node:
        page.goto((first := watch()).address)
        expect(page.locator("#nodes")).to_contain_text("Online")
        button(page, "Settings").click()
        page.get_by_label("Your name").fill("=Zoë")
        button(page, "Close").click()
        edgefuse("replay", tmp_path / "fall.csv", "--link", tmp_path / "tty", "--speed", 0, check=True)

        fall, card = client.wait("wrist/alert"), page.locator(".alert").first
        banner_is(page, "Fall: Mum", "bad")
        expect(card).to_contain_text(fall["reason"], ignore_case=True)
        button(card, "False alarm").click()
        expect(card).to_contain_text("Marked as a false alarm by =Zoë")
        assert (node.state / f"clips/wrist/normal/{fall['id']}.csv").exists()

        first.process.kill()
        page.goto(watch().address)
        past = page.locator(".past", has_text="Marked as a false alarm by =Zoë")
        past.locator("summary").first.click()
        past.get_by_text("Signal and votes").click()
        expect(past.locator("tbody th")).to_have_text([member["name"] for member in fall["members"]])
        expect(past.locator("path[class^=series]")).to_have_count(6)  # which it had to ask the device for
        with page.expect_download() as download:
            button(page, "Export as CSV").click()
        rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
        assert [row["answered_by"] for row in rows if row["id"] == fall["id"]] == ["'=Zoë"]

        button(page, "Mute…").click()
        button(page, "Mute").click()
        expect(page.locator(".stream")).to_contain_text("Muted until")
        button(page, "Unmute").click()
        expect(page.locator(".stream")).not_to_contain_text("Muted")

        node.stop()
        banner_is(page, "home has been offline since", "warn")
        expect(button(page, "Mute…")).to_be_disabled()


@pytest.mark.timeout(300)
@pytest.mark.parametrize("page", ["phone"], indirect=True)
def test_a_night_with_a_band_that_can_be_answered(tmp_path, broker, watch, page, phone):
    model = spike_model(tmp_path / "m.onnx")
    mum = {
        "name": "wrist",
        "display_name": "Mum",
        "model": model,
        "mqtt": {"topic": "band"},
        "ask_wearer": 15,
    }
    with Node(tmp_path, broker.url, [mum]), WornBand(broker.url) as band:
        page.goto(watch("--notify", f"Ann = {phone.url}", "--state-dir", tmp_path / "notifier").address)
        banner_is(page, "All quiet", "good")
        expect(page.locator(".stream")).to_contain_text("Band battery 80%")
        card = page.locator(".alert")

        band.falls = 1
        expect(card).to_contain_text("Mum is being asked")
        expect(card).to_contain_text("Phones are told if there is no answer within 15 s")
        band.status["fine"] = wait_until(lambda: band.status["asked"])
        expect(page.locator(".past")).to_contain_text("Cancelled by the wearer")
        assert not phone.tried

        band.falls = 1
        expect(card).to_contain_text("Mum is being asked")
        assert not phone.tried
        expect(card).to_contain_text("Sent to Ann")
        assert phone.got[0]["message"].startswith("Mum was asked, and did not answer.")

        band.falls, band.hears = 1, False
        wait_until(lambda: any(each["message"].startswith("Mum could not be asked") for each in phone.got))
        band.status["help"] = 7
        banner_is(page, "Call for help: Mum, and 2 more alarms", "bad")
        button(page, "Acknowledge 3 alarms").tap()
        banner_is(page, "All quiet", "good")
        wait_until(lambda: sum(title.startswith("Answered") for title in phone.titles) == 3)
        assert {"Call for help: Mum", "Answered. Call for help: Mum"} < set(phone.titles)


@pytest.mark.parametrize("page", ["desktop"], indirect=True)
def test_a_hot_pack_stays_red_once_answered_and_a_renamed_streams_alarm_is_not_acknowledged(
    tmp_path, broker, client, watch, page
):
    def pack(name):
        return {"name": name, "model": "battery", "chemistry": "lfp", "mqtt": {"topic": name}}

    def heat(name):
        for degrees in (20, 20, 120, 120, 120):
            row = {"voltage": 13.2, "current": 1, "soc": 60, "cells": [3.3] * 4, "temps": [20, degrees]}
            client.publish(name, row | {"t": next(clock)})

    clock = iter(range(0, 100, 10))
    page.goto(watch().address)
    with Node(tmp_path, broker.url, [pack("van"), pack("shed")]) as node:
        node.wait_for_subscription(client)
        banner_is(page, "has been silent", "none")
        heat("van")
        button(page, "Acknowledge").click()
        banner_is(page, "home/van is still past a limit", "bad")
        heat("shed")
        banner_is(page, "Runaway: home/shed", "bad")
    with Node(tmp_path, broker.url, [pack("van"), pack("barn")]):
        expect(page.locator(".past", has_text="home/shed")).to_contain_text("its stream was removed")
