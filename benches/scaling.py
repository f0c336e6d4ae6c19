#!/usr/bin/env python3
"""Repeats a round of steps 30 and 300 times, and compares what judging the two histories costs.

Usage: benches/scaling.py BINARY [SHAPE ...]    Default: every shape. It needs Linux and valgrind.

It exits with 1 if ten times the events take the checks over thirteen times the instructions, which
a busy machine does not change, or `hotfire check` over thirteen times the peak memory.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROUNDS = (30, 300)
MOST_GROWTH = 13
MODES = {
    "concurrent": "batch_size: 2",
    "orderly": "orderly: true",
    "broadcasting": "mode: broadcasting",
}


@dataclass(frozen=True)
class Shape:
    """In `round`, OFFSET grows by 10 each time. In `rule`, SOME is every seventh message."""

    round: str
    first: str = ""
    rule: str = "messages: SOME, attempt: 1, then: fail"
    settings: str = ""
    topics: str = "orders: {queues: 4}"
    consumers: str = "a: {}, b: {}"
    client: str = "reference"
    modes: tuple[str, ...] = tuple(MODES)


def fault(request: str, effect: str, times: str = "1") -> str:
    return f"fault: {{request: {request}, times: {times}, do: {effect}}},"


def subscribe(tags: str) -> str:
    return f"subscribe: {{consumer: a, topic: orders, tags: '{tags}'}}, wait: 12s,"


SEND = "produce: {topic: orders, count: 10, every: 200ms}, wait: 12s,"
TAGGED = "produce: {count: 10, tag: x}, produce: {count: 10, tag: y},"
VISIT = "launch: b, wait: 12s, stop: b, wait: 12s,"
REFUSE = fault("send_back", "{answer: 1}", "always")
HANG = "attempt: 1, then: hang"
POISON = "messages: 0, attempt: 1..1000, then: fail"
CONCURRENT, ORDERLY, BROADCASTING = (("concurrent",), ("orderly",), ("broadcasting",))
SHAPES = {
    "visits": Shape(SEND + VISIT),
    "restarts": Shape(SEND + "restart: a," + SEND + "restart_in_process: a,"),
    "pauses": Shape("pause: a," + SEND + "unpause: a, wait: 12s,"),
    "suspensions": Shape("suspend: a," + SEND + "resume: a, wait: 12s,"),
    "resubscriptions": Shape(
        SEND + "unsubscribe: {consumer: a, topic: orders}, wait: 40s," + subscribe("*")
    ),
    "tag-changes": Shape(TAGGED + subscribe("y") + TAGGED + subscribe("x")),
    "tags-differ": Shape(
        TAGGED + VISIT, consumers="a: {subscribe: {orders: x}}, b: {subscribe: {orders: y}}"
    ),
    "unread-queues": Shape(SEND + VISIT, topics="orders: {queues: 4, read_queues: 3}"),
    "late-starts": Shape(SEND + VISIT, settings="start_from: last"),
    "damaged-offsets": Shape(
        SEND + "wait: 12s, stop: a, damage_offsets: {consumer: a, how: torn}, start: a,",
        modes=BROADCASTING,
    ),
    "partitions": Shape("partition: a," + SEND + "heal, wait: 12s,"),
    "slow-routes": Shape(SEND + VISIT, first=fault("route", "{delay_reply: 2500ms}", "always")),
    "broker-restarts": Shape(
        SEND + "kill_server: broker-a, wait: 12s, start_server: broker-a," + VISIT
    ),
    "broker-pauses": Shape(SEND + "pause_server: broker-a, wait: 12s, unpause_server: broker-a,"),
    "broker-moves": Shape(SEND + "move_server: broker-a, wait: 1m,"),
    "retention": Shape(
        "stop: a, produce: {count: 10, queue: 0}, trim: {queue: 0, below: OFFSET},"
        "start: a, wait: 24s,"
    ),
    "resets": Shape(SEND + "reset_offset: {to: last}, wait: 40s,"),
    "resizes": Shape(SEND + "resize: {queues: 6}, wait: 40s, resize: {queues: 4}, wait: 40s,"),
    "lost-notices": Shape(fault("members_changed", "drop_request") + SEND + VISIT),
    "dead-letters": Shape(
        SEND + VISIT, rule="messages: SOME, then: fail", settings="max_retries: 1"
    ),
    "poison": Shape(SEND, rule=POISON, settings="max_retries: 1000, suspend_time: 3s"),
    "full-copies": Shape(SEND, REFUSE, POISON, "max_retries: 1000", modes=CONCURRENT),
    "sweeps": Shape(SEND + "wait: 150s, release: {},", rule=HANG, settings="consume_timeout: 1m"),
    "full-caches": Shape(
        "produce: {count: 24}, launch: b, wait: 100s, release: {}, wait: 12s, stop: b, wait: 100s,",
        rule=HANG,
        settings="queue_max_messages: 2, pull_batch_size: 3",
    ),
    "topic-limit": Shape(
        "produce: {count: 40}," + fault("pull", "{answer: 24}") + VISIT,
        rule="messages: SOME, takes: 5s",
        settings="topic_max_messages: 8, pull_batch_size: 2",
    ),
    "replays": Shape(
        VISIT + "restart: a,", SEND, "messages: 3, then: hang", "consume_timeout: 24h"
    ),
    "early-commits": Shape(SEND + VISIT, client="mutant:commits-pull-position"),
    "kept-locks": Shape(SEND + VISIT, client="mutant:keeps-locks-at-stop", modes=ORDERLY),
}


def scenario(shape: Shape, mode: str, rounds: int) -> str:
    messages = rounds * sum(map(int, re.findall(r"count: (\d+)", shape.round)))
    steps = " ".join(shape.round.replace("OFFSET", str(10 * it + 5)) for it in range(rounds))
    return f"""format: 1
name: x
tick: 250ms
topics: {{{shape.topics}}}
broker: {{delay_levels: 1s}}
consumer: {{{MODES[mode]}, {shape.settings}}}
consumers: {{{shape.consumers}}}
listener: [{{{shape.rule.replace("SOME", str(list(range(0, messages, 7))))}}}]
steps: [start: a, {shape.first} {steps}]
"""


def measure(binary: str, shape: Shape, mode: str, rounds: int) -> list[float]:
    """The events, the checks' instructions, and the peak memory. It leaves ROUNDS.jsonl behind."""
    Path("x.yaml").write_text(scenario(shape, mode, rounds))
    run = [binary, "run", "x.yaml", "--client", shape.client]
    done = subprocess.run(run, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1, 3):
        sys.exit(done.stderr)
    history = Path("hotfire-out/histories/x.jsonl").replace(f"{rounds}.jsonl")
    check = [binary, "check", str(history), "--out", "checked"]
    count = ["valgrind", "--tool=callgrind", "--toggle-collect=hotfire::judge::judge"]
    count += ["--callgrind-out-file=/dev/null", *check]
    report = subprocess.run(count, capture_output=True, text=True, check=False).stderr
    collected = re.search(r"Collected : ([1-9]\d*)", report)
    if collected is None:
        sys.exit(f"valgrind counted nothing; is the binary stripped?\n{report}")
    with history.open("rb") as lines:
        return [sum(1 for _ in lines) - 1, int(collected[1]), peak_memory(check)]


def peak_memory(command: list[str]) -> int:
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, _, usage = os.wait4(process.pid, 0)
    return usage.ru_maxrss


def growths(binary: str, names: list[str]) -> Iterator[list[float]]:
    print(f"{'':30}{'events':>8}{'instructions':>14}{'memory':>8}")
    for name in names:
        for mode in SHAPES[name].modes:
            short, long = (measure(binary, SHAPES[name], mode, rounds) for rounds in ROUNDS)
            events, *costs = (many / few for few, many in zip(short, long, strict=True))
            work, memory = (10 * it / events for it in costs)
            label = f"{name}, {mode}"
            row = f"{label:30}{long[0]:8}{work:13.1f}x{memory:7.1f}x"
            print(row, flush=True)
            yield [work, memory]


def main() -> None:
    if len(sys.argv) < 2 or shutil.which("valgrind") is None:
        sys.exit(__doc__)
    binary, names = str(Path(sys.argv[1]).resolve()), sys.argv[2:] or list(SHAPES)
    if unknown := [name for name in names if name not in SHAPES]:
        sys.exit(f"no shape is named {unknown[0]}; there are {', '.join(SHAPES)}")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        rows = list(growths(binary, names))
    work, memory = map(max, zip(*rows, strict=True))
    print(f"{f'most of {len(rows)}':38}{work:13.1f}x{memory:7.1f}x")
    sys.exit(1 if max(work, memory) > MOST_GROWTH else 0)


if __name__ == "__main__":
    main()
