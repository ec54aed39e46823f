"""The reference sketch, compiled for this machine against a stand-in for the Arduino core and an MPU6050."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

import firmware_bridge
from firmware_bridge.wire.frames import encode
from tests.firmware_bridge.wire.parts import decode
from tests.harness import need

SKETCH = Path(firmware_bridge.__file__).parent / "firmware" / "edgefuse_imu"
BOARD = r"""
#include <stdint.h>
#include <stdio.h>
static uint32_t now = 4294900000u;  // micros() is about to wrap
inline uint32_t micros() { return now; }
static struct {
  void begin(long) {}
  void write(const uint8_t *bytes, int size) { fwrite(bytes, 1, size, stdout); }
} Serial;
static struct {  // the sensor's registers come from standard input
  void begin() {}
  void beginTransmission(uint8_t) {}
  void write(uint8_t) {}
  int endTransmission(bool = true) { return 0; }
  int requestFrom(uint8_t, uint8_t size) { return ungetc(getchar(), stdin) == EOF ? 0 : size; }
  int read() { return getchar(); }
} Wire;
"""
MAIN = r"""
#include "edgefuse_imu.ino"
int main() {
  setup();
  for (int ms = 0; ms < 3000; ms++, now += ms == 1000 ? 71000 : 1000) loop();  // with one stall
  const float extreme[6] = {99, -99, 0.00024f, 1e9f, -1e9f, -0.04f};
  uint8_t frame[FRAME_SIZE];
  encodeFrame(frame, 65535, extreme);
  fwrite(frame, 1, FRAME_SIZE, stderr);
}
"""


def test_the_sketch_and_the_decoder_agree(tmp_path):
    (tmp_path / "Wire.h").write_text(BOARD)
    (tmp_path / "main.cpp").write_text(MAIN)
    build = [need("g++"), "-Wall", "-Werror", "-I", ".", "-I", SKETCH, "main.cpp", "-o", "band"]
    subprocess.run(build, cwd=tmp_path, check=True)
    registers = np.random.default_rng(0).integers(-32768, 32768, (100, 7))
    band = subprocess.run([tmp_path / "band"], input=registers.astype(">i2").tobytes(), capture_output=True)

    samples, t, bad = decode(band.stdout, format="frames", rate=50)
    assert np.array(samples)[:, :3].tolist() == (registers[:, :3] / 2048).tolist()
    assert np.array(samples)[:, 3:] == pytest.approx(registers[:, 4:] / 16.4, abs=0.032)
    assert sorted(np.diff(t).round(3)) == [0.02] * 98 + [0.08]
    assert bad == 0
    assert band.stderr == encode(np.array([[99, -99, 0.00024, 1e9, -1e9, -0.04]]), [65535])
