from typing import Any

import click
import msgspec
from rich.console import Console
from rich.padding import Padding
from rich.table import Table

from edge.core.card import Card, Policy
from edge.core.model import Model
from edge.text import printable


@click.command()
@click.argument("model")
@click.option("--json", "as_json", is_flag=True, help="Print the model's card as JSON.")
def command(model: str, as_json: bool) -> None:
    """Show what MODEL is, and how good. MODEL is a file, or a shipped model's name."""
    loaded = Model(model)
    card = loaded.card
    if as_json:
        click.echo(msgspec.json.encode(card))
        return
    sections: dict[str, Table | str] = {"": _grid(_facts(card, loaded.path.stat().st_size))}
    if card.policy:
        sections["Sensitivity"] = _levels(card.policy)
    if card.validation:
        sections["Validation"] = _grid(card.validation)
    if card.credits:
        sections["Credits"] = _text("\n".join(card.credits))
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(_text(card.name), style="bold")
    for title, table in sections.items():
        if title:
            console.print(f"\n{title}", style="bold")
        console.print(Padding(table, (0, 0, 0, 2), expand=False))


def _facts(card: Card, size: int) -> dict[str, str]:
    channels = [
        f"{name} ({unit})" if unit else name for name, unit in zip(card.channels, card.units, strict=True)
    ]
    seconds = f"{card.window / card.rate:g} s, every {card.hop / card.rate:g} s"
    policy = card.policy
    facts = {
        "about": card.description,
        "reads": f"{card.signal}: {', '.join(channels)}",
        "window": f"{card.window} samples at {card.rate:g} Hz ({seconds})" if card.window > 1 else "one row",
        "members": ", ".join(card.members),
        "fusion": card.fusion,
        "reports": f"{policy.kind} alerts ({policy.severity})" if policy else ", ".join(card.classes),
        "adapts": f"to each stream, in {card.state.size} numbers" if card.state else "",
        "file": f"{size / 1000:,.0f} kB, format {card.format}; its self-test passed",
    }
    return {name: fact for name, fact in facts.items() if fact}


def _levels(policy: Policy) -> Table:
    table = Table("level", "threshold", "events found", "false alarms an hour", box=None, pad_edge=False)
    for name, level in policy.levels.items():
        table.add_row(
            _text(f"{name} (default)" if name == policy.default else name),
            f"{level.threshold:.4g}",
            "not measured" if level.found is None else f"{level.found:.1%}",
            "not measured" if level.false_alarms_per_hour is None else f"{level.false_alarms_per_hour:.2g}",
        )
    return table


def _grid(entries: dict[str, Any]) -> Table:
    table = Table.grid(padding=(0, 2))
    for name, value in entries.items():
        table.add_row(_text(name), _grid(value) if isinstance(value, dict) else _text(value))
    return table


def _text(value: Any) -> str:
    """A model file's words stay words: no control character reaches the terminal."""
    if isinstance(value, list):
        return ", ".join(map(_text, value))
    text = f"{value:.4g}" if isinstance(value, float) else str(value)
    return "\n".join(map(printable, text.split("\n")))
