import pytest

from tests.node import Cable
from tests.toys import spike_model


@pytest.fixture
def cable(tmp_path):
    with Cable(tmp_path / "tty") as plugged:
        yield plugged


@pytest.fixture
def band(tmp_path, cable):
    """The config of a serial stream with a toy model."""
    return {"name": "wrist", "model": spike_model(tmp_path / "spike.onnx"), "serial": {"port": cable.path}}
