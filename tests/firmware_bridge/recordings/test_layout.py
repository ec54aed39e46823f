import click
import pytest

from firmware_bridge.errors import UserError
from firmware_bridge.recordings import Layout, layout_options


def parse(*arguments):
    seen = []
    click.command("read")(layout_options(lambda layout: seen.append(layout)))(
        arguments, standalone_mode=False
    )
    return seen[0]


def test_options_add_to_a_layout_file(tmp_path):
    (tmp_path / "car.toml").write_text('charging = "negative"\n[columns]\nt = "when"\nsoc = "a"\n')
    layout = parse("--layout", str(tmp_path / "car.toml"), "--columns", "soc=b", "--scales", "cells=mV, t=ms")
    assert layout == Layout(
        charging="negative", columns={"t": "when", "soc": "b"}, scales={"cells": "mV", "t": "ms"}
    )
    assert parse("--columns", "-,ax", "--rate", "50") == Layout(columns=("-", "ax"), rate=50)
    assert parse() == Layout()


def test_mistakes_are_named(tmp_path):
    (tmp_path / "car.toml").write_text("colums = {}")
    for arguments, message in [
        (["--layout", str(tmp_path / "car.toml")], "did you mean 'columns'"),
        (["--scales", "mV"], "NAME=VALUE"),
        (["--rate", "0"], "not possible"),
    ]:
        with pytest.raises(UserError, match=message):
            parse(*arguments)
