import random

import numpy as np
import pytest

from firmware_bridge.signals import WRIST
from firmware_bridge.simulated.wristband import simulate
from firmware_bridge.wire import frames, text, witmotion
from firmware_bridge.wire.suggest import looks_garbled, suggest
from tests.firmware_bridge.wire.parts import decode

SAMPLES, T = simulate([("walking", 4)], rate=50)
SI = SAMPLES * np.repeat([9.80665, np.pi / 180], 3)
CAPTURES = {
    "plain": text.encode(SAMPLES),
    "si": text.encode(SI).replace(b",", b"\t"),
    "mpu6050": b"a/g:\t"
    + text.encode((SAMPLES * np.repeat([16384, 131], 3)).round()).replace(b"\n", b"\na/g:\t"),
    "verisilicon": text.encode(np.column_stack((SAMPLES[:, 3:] * 16.4, SAMPLES[:, :3] * 4096, 0 * T, 0 * T))),
    "millis": text.encode(np.column_stack((T * 1000 + 5000, SAMPLES[:, 3:], SAMPLES[:, :3]))),
    "labels": "".join("gx:{3} gy:{4} gz:{5} ax:{0} ay:{1} az:{2}\n".format(*row) for row in SI).encode(),
    "units": "".join(
        "ax(m/s2):{} ay(m/s2):{} az(m/s2):{} gx(dps):{} gy(dps):{} gz(dps):{}\n".format(*row)
        for row in np.column_stack((SI[:, :3], SAMPLES[:, 3:]))
    ).encode(),
    "frames": frames.encode(SAMPLES, range(200)),
    "witmotion": witmotion.encode(SAMPLES),
}


@pytest.mark.parametrize("captured", CAPTURES.values(), ids=CAPTURES)
def test_the_suggested_settings_read_the_device_rightly(captured):
    settings = suggest(captured, 4.1, WRIST)
    assert settings["rate"] == 50
    np.testing.assert_allclose(decode(captured, **settings)[0][1 - 200 :], SAMPLES[1:], atol=0.04)


def test_a_wrong_baud_rate_fits_nothing():
    noise = random.Random(0).randbytes(5000)
    assert suggest(noise, 4, WRIST) is None
    assert looks_garbled(noise)


@pytest.mark.parametrize("captured", [b"", b"hello\n" * 50, b"0\t1\n" * 50])
def test_text_with_too_few_channels_fits_nothing_but_is_not_garbled(captured):
    assert suggest(captured, 4, WRIST) is None
    assert not looks_garbled(captured)
