from contextlib import closing

import pytest

from edge.service.config import Config
from edge.service.sender import AlertSender
from edge.service.store import Store


@pytest.fixture
def sender(tmp_path):
    """With no connection, so that all it is given stays in its store."""
    with closing(Store(tmp_path)) as store:
        yield AlertSender(Config(node="home", state_dir=str(tmp_path)), store)
