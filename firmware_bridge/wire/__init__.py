"""Bytes on a serial line to samples, and back. No I/O, and it does not matter where the bytes are cut."""

from firmware_bridge.wire.decoder import Decoder
from firmware_bridge.wire.source import FORMATS, SerialSource, make_decoder
from firmware_bridge.wire.suggest import looks_garbled, suggest

__all__ = ["FORMATS", "Decoder", "SerialSource", "looks_garbled", "make_decoder", "suggest"]
