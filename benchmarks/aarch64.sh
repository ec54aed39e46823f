#!/usr/bin/env bash
# Checks that the device install, from aarch64 wheels, prints the same alerts as this machine on an emulated
# Cortex-A72 (a Raspberry Pi 4's core) and Cortex-A53 (a Pi 3's or Zero 2's). Needs Debian 12,
# qemu-user-static, micromamba, and edgefuse on the PATH.
#
#     benchmarks/aarch64.sh FOLDER MODEL RECORDING... [options of `edgefuse score`]
#
# FOLDER keeps the emulated system between runs.
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
work=$(realpath -m "${1:?usage: aarch64.sh FOLDER MODEL RECORDING...}")
shift

version=$(<"$project/.python-version")
python=$work/python/bin/python$version

if [ ! -e "$python" ]; then
    mkdir -p "$work"/{lists,cache/archives}/partial "$work/root/proc"
    touch "$work/status"
    apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1
        -o "Dir::State::Lists=$work/lists" -o "Dir::State::Status=$work/status" -o "Dir::Cache=$work/cache")
    "${apt[@]}" update
    "${apt[@]}" install --yes --download-only --no-install-recommends libstdc++6
    for package in "$work"/cache/archives/*.deb; do dpkg -x "$package" "$work/root"; done
    CONDA_OVERRIDE_GLIBC=2.36 micromamba create --yes --quiet --no-pyc --platform linux-aarch64 \
        --prefix "$work/python" --channel conda-forge "python=$version"
fi

rm -rf "$work/site"
pip install --quiet --target "$work/site" --constraint "$project/constraints.txt" --only-binary :all: \
    --python-version "$version" --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 "$project"

edgefuse score "$@" >"$work/here.jsonl"

for core in cortex-a72:0xd08 cortex-a53:0xd03; do
    # onnxruntime reads this as it loads, and crashes on the host's.
    for number in 0 1 2 3; do
        printf 'processor\t: %d\nFeatures\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41\n' "$number"
        printf 'CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: %s\nCPU revision\t: 3\n\n' "${core#*:}"
    done >"$work/root/proc/cpuinfo"
    PYTHONPATH="$work/site" qemu-aarch64-static -cpu "${core%:*}" -L "$work/root" \
        "$python" -P -m edge score "$@" >"$work/${core%:*}.jsonl"
done

python3 - "$work"/here.jsonl "$work"/cortex-*.jsonl <<'PYTHON'
import json, sys
from pathlib import Path

def read(path):
    return [json.loads(line) for line in open(path)]

def events(lines):
    return [(line["file"], line.get("kind"), line["t"], line.get("cells")) for line in lines]

here = read(sys.argv[1])
assert here, "these recordings raise nothing to compare"
for path in sys.argv[2:]:
    there = read(path)
    assert events(here) == events(there), f"{path} holds other alerts"
    gap = max(abs((a.get("score") or 0) - (b.get("score") or 0)) for a, b in zip(here, there))
    print(f"{Path(path).stem}: {len(here)} lines agree in kind and time; scores differ by {gap:.1e} at most")
    assert gap <= 1e-5
PYTHON
