import signal

import pytest
from hypothesis import HealthCheck, settings

import edge  # noqa: F401  turns onnxruntime's telemetry off before any test imports it
from tests.harness import Client, Mosquitto

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# A background job ignores Ctrl-C, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def broker(tmp_path_factory):
    with Mosquitto(tmp_path_factory.mktemp("mosquitto")) as mosquitto:
        yield mosquitto


@pytest.fixture
def client(broker):
    with Client(broker.url) as connected:
        yield connected
