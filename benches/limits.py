#!/usr/bin/env python3
"""Measures time and peak memory as work grows, past each limit, and under clients that flood.

Usage: benches/limits.py BINARY [growth|refusals|floods|signals ...]    Default: all. Linux only.
"""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FLOODER = Path(__file__).resolve().with_name("flooder.py")
HEAD = "format: 1\nname: x\ntopics: {orders: {queues: 8}}\n"
SHAPES = {
    "backlog": "steps: [produce: {count: N}, start: a]",
    "orderly": "consumer: {orderly: true}\nsteps: [produce: {count: N}, start: a]",
    "all fail once": "listener: [{attempt: 1, then: fail}]\nsteps: [produce: {count: N}, start: a]",
    "two broadcast": "consumer: {mode: broadcasting}\n"
    "steps: [produce: {count: N}, start: a, start: b]",
    "stream, kill": "steps: [start: a, start: b, produce: {count: N, every: 10ms}, wait: 50s,"
    " kill: b, until: {succeeded: 0..N, within: 1h}]",
}
PAST_A_LIMIT = {
    "file size": "#" * (3 << 20),
    "nesting": "steps: []\nlistener: [messages: " + "[" * 1_000_000,
    "aliases": "steps:\n- &a heal\n" + "- *a\n" * 100_000,
    "aliased values": "steps:\n- &a {produce: {keys: [" + "k," * 5000 + "]}}\n" + "- *a\n" * 900,
    "aliased text": "steps:\n- &a {produce: {body: " + "x" * 1_000_000 + "}}\n" + "- *a\n" * 900,
    "unknown name": "steps: []\nproves: [" + "x" * 1_900_000 + "]",
    "steps": "steps:\n" + "- heal\n" * 190_000,
    "messages": "steps: [produce: {count: 1000001}]",
    "message size": "steps: [produce: {size: 5MiB}]",
    "waits": "steps: [wait: 8d]",
}


def measure(label: str, command: list[str], interrupt_after: float | None = None) -> None:
    """With `interrupt_after`, the time counts from the signal."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    if interrupt_after is not None:
        time.sleep(interrupt_after)
        os.kill(process.pid, signal.SIGINT)
    began = time.monotonic()
    _, status, usage = os.wait4(process.pid, 0)
    seconds, code = time.monotonic() - began, os.waitstatus_to_exitcode(status)
    cpu, mib = usage.ru_utime + usage.ru_stime, usage.ru_maxrss >> 10
    print(f"{label:28}{seconds:7.2f} s{cpu:7.2f} s of CPU{mib:6} MiB   exit {code}", flush=True)


def scenario(text: str) -> list[str]:
    Path("x.yaml").write_text(HEAD + text)
    return ["run", "x.yaml"]


def growth(binary: str) -> None:
    for shape, text in SHAPES.items():
        for count in (10_000, 100_000):
            measure(f"{shape}, {count}", [binary, *scenario(text.replace("N", str(count)))])
            measure("  check", [binary, "check", "hotfire-out/histories/x.jsonl"])


def refusals(binary: str) -> None:
    for limit, text in PAST_A_LIMIT.items():
        measure(limit, [binary, *scenario(text)])
    with open("huge.jsonl", "wb") as huge:
        huge.truncate(3 << 30)
    measure("history size", [binary, "check", "huge.jsonl"])
    measure("endless history", [binary, "check", "/dev/zero"])


def flooder(binary: str, how: str) -> list[str]:
    run = scenario("steps: [produce: {count: 8, size: 1MiB}, start: a]")
    return [binary, *run, "--client", "exec:" + shlex.join([sys.executable, str(FLOODER), how])]


def floods(binary: str) -> None:
    volleys = ("requests", "hot-loop", "huge-requests", "half-frames", "large-frames")
    for how in (*volleys, "huge-batches", "no-reading"):
        measure(how, flooder(binary, how))


def signals(binary: str) -> None:
    measure("Ctrl-C, simulated", [binary, *scenario("steps: [produce: {count: 1000000}]")], 1)
    measure("Ctrl-C, live in a hot loop", flooder(binary, "hot-loop"), 3)


def main() -> None:
    parts = {part.__name__: part for part in (growth, refusals, floods, signals)}
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(parts):
        sys.exit(__doc__)
    binary = os.path.abspath(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in sys.argv[2:] or parts:
            parts[name](binary)


if __name__ == "__main__":
    main()
