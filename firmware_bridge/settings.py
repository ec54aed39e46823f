"""Files of settings: the config, layouts, presets, recipes and secrets. Each error names the file."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from firmware_bridge.errors import UserError, unknown

MAX_KEY_PARTS = 16  # tomllib's time grows with the square of a dotted key's length
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_LONG_KEY = re.compile(rf"(?:\.{_KEY_PART}){{{MAX_KEY_PARTS}}}")


def load_settings[Settings](path: Path, shape: type[Settings]) -> Settings:
    return convert_settings(read_toml(path), shape, path)


def credential(name: str) -> Path | None:
    """The systemd credential of that name, which takes the place of a file that holds a secret."""
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    return Path(folder, name) if folder and Path(folder, name).exists() else None


def read_text(path: Path, most_bytes: int, in_words: str) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(most_bytes + 1)
        if len(content) > most_bytes:
            raise UserError(f"{path} may be {in_words} at most; is this the right file?")
        return content.decode("utf-8-sig")
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}; check the path") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, 1 << 20, "1 MB")
    if _LONG_KEY.search(text):
        raise UserError(f"{path} has a key of over {MAX_KEY_PARTS} dotted parts; is this the right file?")
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise UserError(f"{path} is not valid TOML: it is nested too deeply; close its brackets") from None
    except ValueError as error:  # an endless number raises a plain one
        raise UserError(f"{path} is not valid TOML: {str(error).split(';')[0]}; correct that line") from None


def convert_settings[Settings](table: Any, shape: type[Settings], origin: object = None) -> Settings:
    """The table as a struct. `origin` says where it came from, for the errors."""
    try:
        _check_keys(table, inspect.type_info(shape), "")
        return msgspec.convert(table, shape)
    except (UserError, msgspec.ValidationError) as error:
        problem = str(error) if isinstance(error, UserError) else _reword(str(error))
        raise UserError(f"{origin}: {problem}" if origin else problem) from None


def _check_keys(value: Any, shape: inspect.Type, where: str) -> None:
    """Unknown keys and choices, which msgspec would refuse without saying what it wants."""
    if isinstance(shape, inspect.UnionType):
        for option in shape.types:
            _check_keys(value, option, where)
    elif isinstance(shape, inspect.LiteralType) and value not in shape.values:
        raise unknown(where, str(value)[:80], dict.fromkeys(map(str, shape.values)))
    elif isinstance(shape, inspect.ListType) and isinstance(value, list):
        for item in value:
            _check_keys(item, shape.item_type, where)
    elif isinstance(shape, inspect.StructType) and isinstance(value, dict):
        known = {entry.encode_name: entry.type for entry in shape.fields}
        for key, item in value.items():
            if key in known:
                _check_keys(item, known[key], f"{where}.{key}".strip("."))
            elif key == "password":
                raise UserError("a password does not go here; put it in a file, and set password_file")
            else:
                raise unknown(f"{where} key".strip(), key[:80], known)


def _reword(message: str) -> str:
    problem, _, place = message.replace("`", "").partition(" - at $.")
    problem = re.sub(r"Expected str matching regex .*", "use up to 64 letters, digits, - and _", problem)
    problem = problem.replace("Object missing required field", "add the missing key").replace(" | null", "")
    problem = problem[0].lower() + problem[1:] + ("" if "; " in problem else "; correct it")
    return f"{place}: {problem}" if place else problem
