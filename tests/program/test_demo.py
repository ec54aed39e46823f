"""The demos cover the whole path with no Mosquitto."""

import re

from tests.harness import edgefuse


def alerts(output):
    return re.findall(r"alert +(\w+) \(", output)


def test_the_wrist_demo_raises_one_alert_and_only_after_the_fall():
    done = edgefuse("demo")
    assert (done.returncode, done.stderr) == (0, "")
    before, _, after = done.stdout.partition("wristband a fall")
    assert "simulated" in before
    assert (alerts(before), alerts(after)) == ([], ["FALL"])
    assert "weight" in after


def test_the_battery_demo_learns_then_warns_then_raises_the_alarm():
    done = edgefuse("demo", "battery")
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(
        r"simulated.*state +learning.*state +ok.*\(warning\).*RUNAWAY \(critical\)", done.stdout, re.S
    )
