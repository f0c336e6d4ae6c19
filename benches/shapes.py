#!/usr/bin/env python3
"""Gives hotfire N and 10 N of a thing, and compares the processor time that the two take.

Usage: benches/shapes.py BINARY [SHAPE ...]    Default: every shape.

It exits with 1 if ten times the work takes over twenty times as long.
"""

import json
import os
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

MOST_GROWTH = 20
ROUTE, HEARTBEAT, SEND = 105, 34, 10


class Peer:
    def __init__(self, address: str) -> None:
        host, port = address.split(":")
        self.socket = socket.create_connection((host, int(port)))
        self.replies = self.socket.makefile("rb")

    def ask(self, code: int, body: bytes = b"", **fields: object) -> bytes:
        """Returns the body of the reply, and passes over the broker's own requests."""
        head = {"code": code, "language": "OTHER", "version": 401, "opaque": 1, "flag": 0}
        header = json.dumps({**head, "extFields": {k: str(v) for k, v in fields.items()}}).encode()
        lengths = struct.pack(">ii", 4 + len(header) + len(body), len(header))
        self.socket.sendall(lengths + header + body)
        while True:
            length, header_length = struct.unpack(">ii", self.replies.read(8))
            frame = self.replies.read(length - 4)
            if json.loads(frame[:header_length])["flag"] & 1:
                return frame[header_length:]

    def broker_of(self, topic: str) -> str:
        return str(json.loads(self.ask(ROUTE, topic=topic))["brokerDatas"][0]["brokerAddrs"]["0"])

    def join(self, group: str, topic: str) -> None:
        subscription = {"topic": topic, "subString": "*", "subVersion": 1}
        consumer = {"groupName": group, "subscriptionDataSet": [subscription]}
        self.ask(HEARTBEAT, json.dumps({"clientID": "a", "consumerDataSet": [consumer]}).encode())

    def close(self) -> None:
        self.replies.close()
        self.socket.close()


def processor_time(process: subprocess.Popen[Any]) -> float:
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) != 0:
        sys.exit(f"{process.args!r} failed")
    return usage.ru_utime + usage.ru_stime


def serving(binary: str, visit: Callable[[Peer], None], *flags: str) -> float:
    command = [binary, "serve", "--port", "0", "--json", *flags]
    server = subprocess.Popen(command, stdout=subprocess.PIPE)
    assert server.stdout
    try:
        visit(Peer(json.loads(server.stdout.readline())["name_server"]))
    finally:
        server.terminate()
    server.stdout.read()
    return processor_time(server)


def running(binary: str, rest: str) -> float:
    Path("x.yaml").write_text(f"format: 1\nname: x\ntopics: {{orders: {{}}}}\n{rest}\n")
    return processor_time(subprocess.Popen([binary, "run", "x.yaml"], stdout=subprocess.DEVNULL))


def topics(binary: str, count: int, *flags: str) -> float:
    def visit(name_server: Peer) -> None:
        broker = Peer(name_server.broker_of("orders"))
        for number in range(count):
            name_server.ask(ROUTE, topic=f"topic-{number}")
            header = {"producerGroup": "p", "queueId": 0, "sysFlag": 0, "bornTimestamp": 0}
            broker.ask(SEND, b"body", topic=f"topic-{number}", flag=0, **header)

    return serving(binary, visit, *flags)


def groups(binary: str, count: int) -> float:
    def visit(name_server: Peer) -> None:
        for number in range(count):
            member = Peer(name_server.broker_of(f"topic-{number}"))
            member.join(f"group-{number}", f"topic-{number}")
            member.close()

    return serving(binary, visit)


def tags(binary: str, count: int) -> float:
    expression = " || ".join(f"t{number}" for number in range(count))
    steps = "".join(f"- produce: {{tag: t{number}}}\n" for number in range(count))
    consumer = f"a: {{subscribe: {{orders: '{expression}'}}}}"
    return running(binary, f"consumers: {{{consumer}}}\nsteps:\n{steps}- start: a")


def untils(binary: str, count: int) -> float:
    goals = ("succeeded: 0..{}", "delivered: 0..{}", "received: {}")
    rounds = (
        f"- produce: {{}}\n- until: {{{goals[it % 3].format(it)}, within: 1m}}\n"
        for it in range(1, count + 1)
    )
    return running(binary, f"steps:\n- start: a\n{''.join(rounds)}")


SHAPES: dict[str, tuple[int, Callable[[str, int], float]]] = {
    "topics": (1000, topics),
    "topics-with-slave": (1000, lambda binary, count: topics(binary, count, "--set", "slave=true")),
    "groups": (500, groups),
    "tags": (900, tags),
    "untils": (490, untils),
}


def main() -> None:
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(SHAPES):
        sys.exit(f"{__doc__}\nThe shapes are {', '.join(SHAPES)}.")
    binary, growths = str(Path(sys.argv[1]).resolve()), []
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in sys.argv[2:] or SHAPES:
            count, measure = SHAPES[name]
            few, many = measure(binary, count), measure(binary, 10 * count)
            growths.append(many / few)
            print(
                f"{name:18}{count:6}: {few:5.2f} s{10 * count:7}: {many:5.2f} s{many / few:6.1f}x"
            )
    sys.exit(1 if max(growths) > MOST_GROWTH else 0)


if __name__ == "__main__":
    main()
