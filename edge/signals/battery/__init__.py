"""Watches a battery pack: hard limits on every sample, and comparisons with its own past.

Start with `monitor`, which passes each row through these:
- `reader` keeps the clock. It has `readings` drop what is no reading, `channels` and `gauge` look for a wrong
  mapping, and `windows` cut a window for the model every few minutes.
- `limits` holds every row to the hard limits, and to the checks in `sudden`.
- `spreads` turns the model's verdicts on the whole pack into alerts.
- `cells` compares single cells and probes, where the pack sends them.

A spread is the highest reading less the lowest, and its excess is how much wider it is than usual. The
notable size is the excess that must not go unnoticed. A knee is where a cell's voltage curve turns steep,
near empty or full. A current in C is a multiple of the capacity an hour.

Where no comment gives a threshold's source, it was chosen during development, with the simulated packs and
the public logs in docs/battery.md. `python -m benchmarks.battery` shows what changing one does.
"""
