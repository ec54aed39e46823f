"""The page with a scripted device, in a real browser, at the sizes of a phone and of a desktop."""

import json
import subprocess

import pytest
from playwright.sync_api import Error, expect

from tests.edge.watch.parts import ALERT, HEALTH, HISTORY, NASTY, STATUS, Phone, alarmed, alert, record
from tests.edge.watch.web.device import banner_is, button, middle
from tests.harness import Client, edgefuse, need

TOKEN = "0123+456789/abc%20def="

# Counts what the page asks of the browser, and passes each call on.
SPIES = """
window.calls = { notes: 0, vibrations: 0 };
const start = OscillatorNode.prototype.start, vibrate = navigator.vibrate.bind(navigator);
OscillatorNode.prototype.start = function (...given) { calls.notes++; return start.apply(this, given); };
navigator.vibrate = (pattern) => (calls.vibrations++, vibrate(pattern));
"""


def test_a_button_is_pending_and_then_says_what_the_device_replied(device, watch, page):
    device.state("wrist", alert())
    device.client.publish(HISTORY, {"records": [record(alert(), "open", clip=True)]}, retain=True)
    page.goto(watch().address)
    card = page.locator(".alert")
    button(card, "False alarm").click()
    expect(button(card, "False alarm")).to_have_attribute("data-state", "pending")
    while (command := device.next_command())["command"] != "mark":
        device.reply(command, "the clip is gone")
    device.reply(command, "there is no clip left to file")
    expect(card).to_contain_text("“False alarm” failed: there is no clip left to file")
    expect(card.locator("[aria-pressed=true]")).to_have_count(0)

    button(card, "Acknowledge").click()  # to a node that has died without a word
    expect(card).to_contain_text("“Acknowledge” failed: home has not answered")
    expect(card).to_contain_text("Needs an answer")


def test_every_earlier_alarm_shows_and_none_is_closed_unseen_or_called_acknowledged(device, watch, page):
    a, b, c = map(alert, "abc")
    device.state("wrist", a, b, c)
    page.goto(watch().address)
    expect(page.locator(".alert")).to_have_count(3)
    button(page, "Acknowledge 3 alarms").click()
    assert sorted(device.next_command()["ids"]) == ["a", "b", "c"]
    device.client.publish(HISTORY, {"records": [record(a, "pushed_out"), record(b, "stream_removed")]})
    device.client.publish("edgefuse/home/wrist/state", b"", retain=True)
    for outcome in ("newer alarms pushed it out", "its stream was removed", "the device has not said how"):
        expect(page.locator("main")).to_contain_text(outcome)
    expect(page.locator("main")).not_to_contain_text("Acknowledged")


def test_the_banner_is_green_only_when_everything_is_watched_and_well(broker, device, watch, page):
    mum = {"display_name": "Mum", "device": "band"}
    device.client.publish(STATUS, "online", retain=True)
    device.client.publish(HEALTH, {"period": 0.5}, retain=True)
    device.state(**mum)
    page.goto((server := watch()).address)
    banner_is(page, "home has been offline", "warn")
    device.beat()
    device.state(**mum)
    banner_is(page, "All quiet", "good")

    since = {"fault_since": "2020-01-02T02:10:00Z", "fault": "cannot open /dev/ttyUSB0"}
    device.state(state="fault", fault_code="unplugged", **mum, **since)
    banner_is(page, "Mum's band has been unplugged since Jan 2, 2020, 2:10", "warn")
    expect(page.get_by_text("/dev/ttyUSB0")).to_be_hidden()
    page.get_by_text("Technical cause").click()
    expect(page.get_by_text("/dev/ttyUSB0")).to_be_visible()

    device.state(state="fault", fault="120 C", fault_code="past_limit", past_limit=["overheat"])
    banner_is(page, "home/wrist is still past a limit: overheat", "bad")
    device.state(state="idle")
    banner_is(page, "has been silent", "none")
    device.state(muted_until="2027-01-02T10:00:00Z", **mum)
    banner_is(page, "Mum is muted until", "warn")
    button(page, "Unmute now").click()
    assert device.next_command()["command"] == "unmute"
    device.state(notes=["working without a gyroscope"], band_battery=80, **mum)
    banner_is(page, "All quiet", "good")
    expect(page.locator(".stream")).to_contain_text("Working without a gyroscope\nBand battery 80%")

    broker.kill()
    banner_is(page, "No connection to the broker", "warn")
    with Client(broker.start().url) as node:  # the new broker has never heard of the node
        banner_is(page, "Checking that home is running", "none")
        node.publish(STATUS, "online")
    banner_is(page, "All quiet", "good")
    server.process.kill()
    banner_is(page, "Lost contact with edgefuse watch", "warn")


def test_an_open_alarm_outlasts_a_search_a_scroll_and_a_lost_connection(broker, device, watch, page):
    for number in range(12):
        device.state(f"s{number}")
    device.state("wrist", alert(wearer="no_answer", follow_up="has not moved for 60 s", display_name="Mum"))
    page.goto((server := watch()).address)
    expect(page.locator(".alert")).to_contain_text("Mum has not moved for 60 s. Mum was asked")
    page.locator("#nodes").scroll_into_view_if_needed()
    expect(button(page, "Acknowledge")).not_to_be_in_viewport(ratio=1)
    expect(page.locator("h1")).to_be_in_viewport(ratio=1)
    expect(button(page, "Go to the alarms")).to_be_visible()
    page.mouse.click(*middle(button(page, "Go to the alarms")))  # the locator's own click would scroll first
    expect(button(page, "Acknowledge")).to_be_in_viewport(ratio=1)
    page.get_by_role("searchbox").fill("nobody")
    expect(page.locator("#no-streams")).to_have_text("No stream matches.")
    expect(page.locator(".alert")).to_be_visible()
    for part, loss in ((broker, "No connection to the broker"), (server.process, "Lost contact")):
        part.kill()
        expect(page.locator("#subline")).to_contain_text(loss)
        banner_is(page, "Fall: Mum", "bad")
        expect(page).to_have_title("Fall: Mum · edgefuse")


def test_the_way_back_to_the_alarms_follows_the_last_of_several_quick_scrolls(device, watch, page):
    device.state("wrist", alert())
    page.add_init_script("IntersectionObserver = class { observe() {} constructor(f) { window.report = f } }")
    page.goto(watch().address)
    expect(page.locator(".alert")).to_be_visible()
    page.evaluate("report([{ isIntersecting: true }, { isIntersecting: false }])")
    assert button(page, "Go to the alarms").is_visible()


def test_a_page_that_wakes_in_a_pocket_does_not_say_all_quiet(device, watch, page):
    device.state()
    page.goto(watch().address)
    device.beat()
    banner_is(page, "All quiet", "good")
    on_waking = page.evaluate("""() => {
        const now = Date.now;
        Date.now = () => now() + 3600e3;
        document.dispatchEvent(new Event("visibilitychange"));
        return document.title;
    }""")
    assert on_waking.startswith("Lost contact")
    banner_is(page, "All quiet", "good")


def test_a_double_tap_answers_one_alarm_and_nothing_else(device, watch, page):
    first, second = alert("a", time="2027-01-02T09:00:00Z"), alert("b")
    device.state("wrist", first, second)
    page.goto(watch().address)
    for answered, left in ((first, [second]), (second, [])):
        acknowledge = button(page.locator(".alert"), "Acknowledge").nth(1 - len(left))
        acknowledge.tap()
        place = middle(acknowledge)
        device.acknowledge(answered, *left)
        expect(acknowledge).to_have_attribute("data-state", "done")
        page.touchscreen.tap(*place)
        expect(page.locator(".status", has_text="Acknowledged by")).to_have_count(2 - len(left))
        page.touchscreen.tap(*place)  # a slow one, after the page has been redrawn
        assert middle(acknowledge) == place
    expect(page.locator(".alert")).to_have_count(0)
    expect(page.locator(".past")).to_have_count(2)
    assert [command["command"] for command in device.commands()] == ["acknowledge"] * 2


def test_nothing_moves_under_a_finger_and_what_has_just_moved_takes_no_press(device, watch, page):
    device.state()
    page.goto(watch().address)
    test = button(page, "Send a test")
    expect(test).to_be_enabled()
    page.locator(".stream h3").hover()
    place = middle(test)
    # Press Acknowledge at the very moment that it appears, as a finger on its way to another button would.
    page.evaluate("""() => new MutationObserver((_, observer) => {
        observer.disconnect();
        document.querySelector(".alert .primary").click();
    }).observe(document.getElementById("open"), { childList: true })""")
    page.mouse.down()
    device.state("wrist", alert())
    page.wait_for_function("() => document.title.startsWith('Fall')")
    assert middle(test) == place
    page.mouse.up()
    expect(button(page, "Acknowledge")).to_be_enabled()
    assert button(page, "Acknowledge").get_attribute("data-state") is None


def test_a_mute_needs_confirming(device, watch, page):
    device.state(display_name="Mum")
    page.goto(watch().address)
    button(page, "Mute…").tap()
    expect(page.get_by_role("dialog")).to_contain_text("Mute Mum?")
    button(page, "Keep watching").tap()
    button(page, "Mute…").tap()
    page.get_by_role("combobox").select_option("15 minutes")
    button(page, "Mute").tap()
    assert device.next_command()["seconds"] == 900


def test_a_new_alarm_sounds_vibrates_and_notifies_until_it_is_silenced(device, watch, page):
    device.state()
    page.context.grant_permissions(["notifications"])
    page.add_init_script(SPIES)
    page.goto(watch().address)
    page.locator("h1").tap()
    expect(page.locator("#sound")).to_have_text("Sound is on")
    device.state("wrist", alert(display_name="Mum"))
    page.wait_for_function("() => calls.notes > 6 && calls.vibrations > 1")  # so it has sounded again
    shown = "async () => (await (await navigator.serviceWorker.ready).getNotifications()).map((n) => n.title)"
    assert page.evaluate(shown) == ["Fall: Mum"]
    button(page, "Silence").tap()
    expect(page.locator("#sound")).to_have_text("Sound is on")
    device.state("wrist", alert(display_name="Mum", repeat=1, follow_up="has not moved for 60 s"))
    expect(page.locator("#sound")).to_have_text("Silence")


def test_it_says_what_the_browser_does_not_allow(watch, page):
    page.add_init_script("""
        Object.defineProperty(AudioContext.prototype, "state", { value: "suspended" });
        for (const name of ["vibrate", "wakeLock", "serviceWorker"]) delete Navigator.prototype[name];
        Object.defineProperty(window, "isSecureContext", { value: false });
    """)
    page.goto(watch().address)
    expect(page.locator("#sound")).to_have_text("Turn sound on")
    button(page, "Settings").tap()
    expect(page.locator("#vibration-state")).to_contain_text("Not available")
    for state in ("#notify-state", "#awake-state"):
        expect(page.locator(state)).to_contain_text("only over HTTPS")


def test_it_can_go_on_a_home_screen_and_keep_the_screen_on(watch, page):
    page.context.grant_permissions(["screen-wake-lock"])
    page.goto(address := watch().address)
    manifest = page.context.new_cdp_session(page).send("Page.getAppManifest")
    fields = json.loads(manifest["data"])
    assert (manifest["errors"], fields["display"]) == ([], "standalone")
    assert [page.request.get(address + icon["src"]).body()[1:4] for icon in fields["icons"]] == [b"PNG"] * 2
    button(page, "Settings").tap()
    page.get_by_label("Keep the screen on").check()
    expect(page.locator("#awake-state")).to_have_text("The screen stays on.")


def test_over_its_own_https_the_screen_stays_on_and_it_says_that_it_cannot_notify(tmp_path, watch, page):
    recipe = "req -x509 -newkey rsa:2048 -nodes -days 3650 -subj /CN=edgefuse -keyout page.pem -out page.pem"
    subprocess.run([need("openssl"), *recipe.split()], cwd=tmp_path, check=True, capture_output=True)
    address = watch("--https-file", tmp_path / "page.pem").address
    with pytest.raises(Error, match="ERR_CERT_AUTHORITY_INVALID"):
        page.goto(address)
    page.locator("#details-button").click()  # as a person gets past the browser's warning
    page.locator("#proceed-link").click()
    banner_is(page, "Waiting for a device", "none")
    page.context.grant_permissions(["screen-wake-lock"])
    button(page, "Settings").tap()
    page.get_by_label("Keep the screen on").check()
    expect(page.locator("#awake-state")).to_have_text("The screen stays on.")
    expect(page.locator("#notify-state")).to_contain_text("may not trust the page's certificate")

    (tmp_path / "page.pem").write_text("not a key")
    assert (
        "unencrypted key"
        in edgefuse("watch", "--web", "--https-file", tmp_path / "page.pem", "--print").stderr
    )


def test_a_test_shows_under_its_button_with_a_notification_that_failed(tmp_path, device, watch, page):
    for number in range(11):
        device.state(f"s{number}")
    device.state()
    with Phone(lambda message: 401) as phone:
        page.goto(watch("--notify", f"Ann = {phone.url}", "--state-dir", tmp_path).address)
        card = page.locator(".stream", has_text="home/wrist")
        button(card, "Send a test").tap()
        device.reply(device.next_command())
        device.client.publish(ALERT, alert(kind="test", severity="info", test=True))
        expect(card.locator(".tested")).to_contain_text("Not delivered to Ann (JSON)")
        expect(card.locator(".tested")).to_be_in_viewport()
        banner_is(page, "Notifications are not reaching Ann (JSON)", "warn")
        phone.answer = lambda message: 200
        expect(card.locator(".tested")).to_contain_text("Sent to Ann (JSON)")


def test_a_fleet_shows_the_gravest_first_and_can_be_filtered_and_searched(device, watch, page):
    for number in range(60):
        device.state(f"s{number}")
    device.state("s1", alert("new", kind="cell_fault", severity="warning", time="2027-01-03T00:00:00Z"))
    device.state("s7", alert("old", kind="runaway"))
    device.state("s8", state="fault", fault="no data")
    device.state("s9", muted_until="later", display_name="Zoë's van")
    page.goto(watch().address)
    names = page.locator(".stream h3")
    button(page, "Show more (12 of 60 shown)").tap()
    expect(names).to_have_count(24)
    expect(page.locator(".alert h3")).to_have_text(["Runaway: home/s7", "Cell fault: home/s1"])
    assert names.all_inner_texts()[:6] == ["home/s7", "home/s1", "home/s8", "Zoë's van", "home/s0", "home/s2"]
    for only, shown in (
        ("Alarm 2", ["home/s7", "home/s1"]),
        ("Fault 1", ["home/s8"]),
        ("Muted 1", ["Zoë's van"]),
    ):
        button(page, only).tap()
        expect(names).to_have_text(shown)
    button(page, "All 60").tap()
    for search, shown in (("ZOË\u2019S", "Zoë's van"), ("home / s59", "home/s59")):
        page.get_by_role("searchbox").fill(search)
        expect(names).to_have_text([shown])


def test_a_packs_cells_stand_side_by_side_with_the_suspects_trend(device, watch, page):
    trend = {"days": [-2, -1, 0], "values": [10, 20, 42], "unit": "mV", "label": "below the other cells"}
    standing = {"numbers": [5, 6, 7, 8], "offsets_mv": [1, None, -42, 2], "suspect": 7, "trend": trend}
    device.state("pack", alert(kind="cell_fault", cells=[7], standing=standing), standing=standing)
    page.goto(watch().address)
    page.locator(".stream").get_by_text("Cells").tap()
    for card in (page.locator(".alert"), page.locator(".stream")):
        expect(card.locator(".legend")).to_contain_text(["cell 7: \u221242 mV", "mV below the other cells"])
        bars = [
            card.locator(f"path.{name}").get_attribute("d").count("M") for name in ("bars", "suspect-bars")
        ]
        assert bars == [2, 1]


def test_what_comes_from_the_broker_is_only_ever_text(client, watch, page):
    odd = alert("<i>&id=#", kind="<b>x</b>", reason=NASTY + "w" * 200, members=[{"name": NASTY}], time=NASTY)
    clip = {"id": odd["id"], "channels": ["<u>", "b"], "units": ["<s>", "V"], "t": [0, 1, 2, 9000]}
    state = alarmed(odd) | {"fault": NASTY, "score": 1e300, "display_name": "<u>" + "w" * 99}
    client.publish("edgefuse/<a>/<hr>/clip", clip | {"samples": [[1, None]] * 4}, retain=True)
    client.publish("edgefuse/<a>/<hr>/state", state, retain=True)
    page.goto(watch().address)
    expect(page.locator("h1")).to_have_text("<b>x</b>: <a>/<hr>")
    expect(page.locator(".reason")).to_contain_text("<img src=x onerror=alert(1)>")
    page.locator(".alert [data-part=evidence]").evaluate("(evidence) => (evidence.open = true)")
    expect(page.locator(".legend")).to_have_text("<s><u>")
    assert page.locator(".plot path.series-0").get_attribute("d").count("M") == 2  # broken at the pause
    assert page.locator("main :is(a, b, hr, img, s, u)").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == page.viewport_size["width"]
    button(page, "Acknowledge").tap()
    assert client.wait("<a>/<hr>/command", lambda command: "id" in command)["id"] == odd["id"]


def test_links_with_a_token_and_signing_out(watch, page):
    address, headline = watch(EDGEFUSE_TOKEN=TOKEN).address, page.locator("h1")
    page.goto(f"{address}#token=0123+45…")
    expect(page.locator("#login")).to_contain_text("may have been cut short")
    page.goto(f"{address}#token={TOKEN}")  # in the same, locked, tab
    expect(headline).to_have_text("Waiting for a device")
    assert page.url == address

    page.goto("about:blank")
    page.goto(f"{address}#token=0123")  # a bad link does not undo a good one
    expect(headline).to_have_text("Waiting for a device")

    button(page, "Settings").tap()
    button(page, "Sign out").tap()
    expect(page.locator("#login")).to_contain_text("It is the one that edgefuse watch was given")
    page.locator("#token").fill(TOKEN)
    button(page, "Open").tap()
    expect(headline).to_have_text("Waiting for a device")
