#!/usr/bin/env bash
# Checks that the device install, from aarch64 wheels on an emulated Cortex-A72 (a Raspberry Pi 4's core),
# prints the same alerts as this machine. Needs Debian 12, qemu-user-static, and edgefuse on the PATH.
#
#     benchmarks/aarch64.sh FOLDER MODEL RECORDING... [options of `edgefuse score`]
#
# FOLDER keeps the emulated system between runs.
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
work=$(realpath -m "${1:?usage: aarch64.sh FOLDER MODEL RECORDING...}")
shift

if [ ! -e "$work/root/proc/cpuinfo" ]; then
    mkdir -p "$work"/{lists,cache/archives}/partial "$work/root/proc"
    touch "$work/status"
    apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1
        -o "Dir::State::Lists=$work/lists" -o "Dir::State::Status=$work/status" -o "Dir::Cache=$work/cache")
    "${apt[@]}" update
    "${apt[@]}" install --yes --download-only --no-install-recommends python3.11 libstdc++6
    for package in "$work"/cache/archives/*.deb; do dpkg -x "$package" "$work/root"; done
    # onnxruntime reads this as it loads, and crashes on the host's.
    for core in 0 1 2 3; do
        printf 'processor\t: %d\nFeatures\t: fp asimd evtstrm crc32 cpuid\nCPU implementer\t: 0x41\n' "$core"
        printf 'CPU architecture: 8\nCPU variant\t: 0x0\nCPU part\t: 0xd08\nCPU revision\t: 3\n\n'
    done >"$work/root/proc/cpuinfo"
fi

rm -rf "$work/site"
pip install --quiet --target "$work/site" --constraint "$project/constraints.txt" --only-binary :all: \
    --python-version 3.11 --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 "$project"

edgefuse score "$@" >"$work/here.jsonl"
PYTHONPATH="$work/site" qemu-aarch64-static -cpu cortex-a72 -L "$work/root" \
    "$work/root/usr/bin/python3.11" -P -m edge score "$@" >"$work/there.jsonl"

python3 - "$work/here.jsonl" "$work/there.jsonl" <<'PYTHON'
import json, sys

here, there = ([json.loads(line) for line in open(path)] for path in sys.argv[1:])
assert here, "these recordings raise nothing to compare"
assert [(a["file"], a.get("kind"), a["t"]) for a in here] == [(a["file"], a.get("kind"), a["t"]) for a in there]
gap = max(abs((a["score"] or 0) - (b["score"] or 0)) for a, b in zip(here, there))
print(f"{len(here)} lines agree in kind and time; scores differ by {gap:.1e} at most")
sys.exit(gap > 1e-5)
PYTHON
