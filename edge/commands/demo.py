import click
import numpy as np

from edge.demo.subscriber import running_service
from edge.text import counted
from firmware_bridge.replay import Pty, paced, play_mqtt
from firmware_bridge.signals import BATTERY, Block
from firmware_bridge.simulated import pack, wristband
from firmware_bridge.wire import text

_SCENES = (  # what the simulator plays, for how many seconds, and its caption
    ("walking", 4, "walking"),
    ("clapping", 3, "clapping"),
    ("sitting", 4, "sitting down hard"),
    ("walking", 3, "walking"),
    ("fall", 3, "a fall"),
    ("lying", 3, "lying on the floor"),
)
_DAY = 86_400


def _introduce(device: str, model: str) -> None:
    click.secho(f"The signal is simulated: {device}.", bold=True)
    click.echo(f"The rest is real: the service, the shipped {model} model, and an MQTT broker on loopback.\n")


def _wrist() -> None:
    _introduce("a 25 Hz wristband on a pseudo-terminal", "wrist-fall")
    recording = wristband.simulate([(scene, seconds) for scene, seconds, _ in _SCENES])
    unsaid, next_scene_at = list(_SCENES), 0
    with (
        Pty() as pty,
        running_service(f'name = "wrist"\nmodel = "wrist-fall"\nserial.port = "{pty.path}"') as subscriber,
    ):
        pty.write(b"\n")
        for block in paced([recording], speed=1):
            assert block.t is not None
            subscriber.when = f"{block.t[-1]:.1f} s"
            while unsaid and next_scene_at <= block.t[-1]:
                _, seconds, caption = unsaid.pop(0)
                subscriber.say("wristband", caption)
                next_scene_at += seconds
            pty.write(text.encode(block.samples))
            subscriber.listen()
        subscriber.wait_for_alert("fall")
    click.echo(f"\nOne simulated fall, and {counted(len(subscriber.alerts), 'alert')}.")


def _battery() -> None:
    _introduce("weeks of a pack's telemetry over MQTT, played fast", "battery")
    click.echo(
        "The pack is healthy at first. Then one cell develops an internal short, and in the end runs away.\n"
    )
    life = pack.demo_life()
    samples, t = life.block
    assert t is not None
    highest, lowest = (samples[:, BATTERY.channels.index(name)] for name in ("cell_max", "cell_min"))
    stream = f'name = "pack"\nmodel = "battery"\nchemistry = "{life.chemistry}"\nmqtt.topic = "bms/telemetry"'
    with running_service(stream) as subscriber:
        subscriber.listen(0.3)
        for day in np.unique(t // _DAY):
            subscriber.when = f"day {day + 1:.0f}"
            today = t // _DAY == day
            spread = 1000 * np.nanmedian(highest[today] - lowest[today])
            subscriber.say("pack", f"{today.sum()} readings, cells {spread:.0f} mV apart")
            play_mqtt([Block(samples[today], t[today])], subscriber.device, "bms/telemetry", BATTERY, speed=0)
            for _ in range(2):
                subscriber.listen(0.1)
        subscriber.wait_for_alert("runaway")
    click.echo(f"\nOne simulated failure, and {counted(len(subscriber.alerts), 'alert')}.")


_DEMOS = {"wrist": _wrist, "battery": _battery}


@click.command()
@click.argument("signal", type=click.Choice(list(_DEMOS)), default="wrist")
def command(signal: str) -> None:
    """See the whole path work: a simulated device, the real service, a broker and a subscriber."""
    _DEMOS[signal]()
