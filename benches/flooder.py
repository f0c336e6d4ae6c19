"""A driver for limits.py, whose consumer floods the harness in the way that its argument names."""

import itertools
import json
import os
import socket
import struct
import sys
from typing import Any, BinaryIO

ROUTE, PULL = 105, 11
CARRIES_SUBSCRIPTION = 4


def dial(address: str) -> Any:
    host, port = address.rsplit(":", 1)
    return socket.create_connection((host, int(port))).makefile("rwb")


def say(harness: BinaryIO, **report: object) -> None:
    harness.write(json.dumps(report).encode() + b"\n")
    harness.flush()


def send(server: BinaryIO, code: int, opaque: int, **fields: object) -> None:
    header = json.dumps({"code": code, "opaque": opaque, "extFields": fields}).encode()
    server.write(struct.pack(">II", 4 + len(header), len(header)) + header)


def route(server: BinaryIO, topic: str) -> bytes:
    send(server, ROUTE, 0, topic=topic)
    server.flush()
    return server.read(int.from_bytes(server.read(4), "big"))


def pull_without_reading(name_server: BinaryIO) -> None:
    address = route(name_server, "orders").split(b'"127.0.0.1:')[1].split(b'"')[0]
    broker = dial(f"127.0.0.1:{address.decode()}")
    queue = {"consumerGroup": "workers", "topic": "orders", "queueId": 0, "queueOffset": 0}
    terms = {"maxMsgNums": 32, "sysFlag": CARRIES_SUBSCRIPTION, "subscription": "*"}
    unused = {"commitOffset": 0, "suspendTimeoutMillis": 0, "subVersion": 0}
    for opaque in range(5000):
        send(broker, PULL, opaque, **queue, **terms, **unused)
    broker.flush()
    name_server.read()


def send_large_frames(address: str, finished: bool) -> None:
    servers = [dial(address) for _ in range(190)]
    header = json.dumps({"code": ROUTE, "extFields": {"topic": "orders"}}).encode()
    body = bytes(15 << 20)
    for server in servers:
        length = 4 + len(header) + len(body) + (0 if finished else 1)
        server.write(struct.pack(">II", length, len(header)) + header + body)
        server.flush()
        if finished:
            server.read(int.from_bytes(server.read(4), "big"))
    sys.exit(1)


def main(how: str) -> None:
    harness = dial(os.environ["HOTFIRE_DRIVER_ADDR"])
    say(harness, type="hello", format=1, client="flooder", capabilities=[], settable=[])
    if not (start := harness.readline()):
        return
    say(harness, type="done", consumer="a")
    address = json.loads(start)["name_servers"][0]
    server = dial(address)
    place = {"topic": "orders", "queue_id": 0, "queue_offset": 0, "reconsume_times": 0}
    batch = [{**place, "properties": {}, "body_length": 0, "body_crc32": 0}] * 10_000
    for number in itertools.count():
        if how == "requests":
            send(server, ROUTE, number, topic="orders")
        elif how == "hot-loop":
            route(server, "orders")
        elif how == "huge-requests":
            route(server, "x" * 900_000)
        elif how == "huge-batches":
            say(harness, type="delivery", consumer="a", call=number, messages=batch)
            harness.readline()
        elif how in ("half-frames", "large-frames"):
            send_large_frames(address, finished=how == "large-frames")
        else:
            pull_without_reading(server)


if __name__ == "__main__":
    main(sys.argv[1])
