"""A stand-in for your client: one member, one broker, no tags, no locks and no fault handling."""

import json
import os
import socket
import struct
import threading
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

PULL, QUERY_OFFSET, COMMIT, HEARTBEAT, SEND_BACK, MEMBERS, ROUTE = 11, 14, 15, 34, 36, 38, 105
WITH_COMMIT, LONG_POLL = 1, 2
VERSION = 401  # From this one on, name servers answer in strict JSON.
PERIOD_SECONDS = 5


@dataclass
class Message:
    topic: str
    queue_id: int
    queue_offset: int
    commit_log_offset: int
    reconsume_times: int
    body: bytes
    properties: dict[str, str]


class Connection:
    """Carries one request at a time."""

    def __init__(self, address: str) -> None:
        host, port = address.split(":")
        self.stream = socket.create_connection((host, int(port))).makefile("rwb")
        self.busy = threading.Lock()

    def ask(self, code: int, body: bytes = b"", **fields: object) -> tuple[int, Any, bytes]:
        texts = {name: str(value) for name, value in fields.items()}
        request = {"code": code, "language": "PYTHON", "version": VERSION, "extFields": texts}
        header = json.dumps({**request, "opaque": 1, "flag": 0}).encode()
        with self.busy:
            lengths = struct.pack(">ii", 4 + len(header) + len(body), len(header))
            self.stream.write(lengths + header + body)
            self.stream.flush()
            while True:
                length, header_length = struct.unpack(">ii", self.stream.read(8))
                reply = json.loads(self.stream.read(header_length))
                content = self.stream.read(length - 4 - header_length)
                if reply["flag"] & 1:
                    return reply["code"], reply.get("extFields"), content


def decode(records: bytes) -> Iterator[Message]:
    while records:
        size, queue_id, offset, position, flags = struct.unpack_from(">i8xi4xqqi", records)
        times, length = struct.unpack_from(">i8xi", records, 72)
        body, rest = records[88 : 88 + length], records[88 + length : size]
        pairs = rest[3 + rest[0] :].decode().split("\x02")
        properties = dict(pair.split("\x01") for pair in pairs if pair)
        topic = properties.get("RETRY_TOPIC", rest[1 : 1 + rest[0]].decode())
        body = zlib.decompress(body) if flags & 1 else body
        yield Message(topic, queue_id, offset, position, times, body, properties)
        records = records[size:]


class PushConsumer:
    def __init__(
        self, name_server: str, group: str, topics: list[str], listener: Callable[[Message], bool]
    ) -> None:
        self.group, self.listener = group, listener
        self.topics = [*topics, f"%RETRY%{group}"]
        self.stopped = threading.Event()
        # For each queue, the offsets that are being consumed, and the next one to pull.
        self.unfinished: dict[tuple[str, int], set[int]] = {}
        names = Connection(name_server)
        routes = {topic: json.loads(names.ask(ROUTE, topic=topic)[2]) for topic in self.topics}
        self.address = routes[topics[0]]["brokerDatas"][0]["brokerAddrs"]["0"]
        self.broker = Connection(self.address)
        self.heartbeat()
        for topic, route in routes.items():
            for queue in range(route["queueDatas"][0]["readQueueNums"]):
                threading.Thread(target=self.pull, args=(topic, queue)).start()
        threading.Thread(target=self.keep_up).start()

    def stop(self) -> None:
        self.stopped.set()
        self.commit()

    def keep_up(self) -> None:
        while not self.stopped.wait(PERIOD_SECONDS):
            self.heartbeat()
            self.commit()

    def heartbeat(self) -> None:
        member = {
            "groupName": self.group,
            "consumeType": "CONSUME_PASSIVELY",
            "messageModel": "CLUSTERING",
            "consumeFromWhere": "CONSUME_FROM_FIRST_OFFSET",
            "subscriptionDataSet": [
                {"topic": topic, "subString": "*", "subVersion": 0} for topic in self.topics
            ],
        }
        body = {"clientID": f"toy@{os.getpid()}", "consumerDataSet": [member]}
        self.broker.ask(HEARTBEAT, json.dumps(body).encode())
        members = json.loads(self.broker.ask(MEMBERS, consumerGroup=self.group)[2])
        if members["consumerIdList"] != [body["clientID"]]:
            self.stopped.set()
            raise OSError("the toy client cannot share a group")

    def commit(self) -> None:
        for (topic, queue), offsets in list(self.unfinished.items()):
            where = {"consumerGroup": self.group, "topic": topic, "queueId": queue}
            self.broker.ask(COMMIT, b"", commitOffset=min(offsets.copy()), **where)

    def pull(self, topic: str, queue: int) -> None:
        broker = Connection(self.address)
        where = {"consumerGroup": self.group, "topic": topic, "queueId": queue}
        code, fields, _ = broker.ask(QUERY_OFFSET, b"", **where)
        offset = int(fields["offset"]) if code == 0 else 0
        unfinished = self.unfinished[topic, queue] = {offset}
        how = {"maxMsgNums": 32, "sysFlag": WITH_COMMIT | LONG_POLL, "suspendTimeoutMillis": 15000}
        while not self.stopped.is_set():
            offsets = {"queueOffset": offset, "commitOffset": min(unfinished.copy())}
            _, _, records = broker.ask(PULL, b"", subVersion=0, **where, **how, **offsets)
            messages = [] if self.stopped.is_set() else list(decode(records))
            for message in messages:
                offset = message.queue_offset + 1
                unfinished.add(offset)
                threading.Thread(target=self.consume, args=(message, unfinished)).start()

    def consume(self, message: Message, unfinished: set[int]) -> None:
        if self.listener(message) or self.send_back(message):
            unfinished.discard(message.queue_offset)

    def send_back(self, message: Message) -> bool:
        code, _, _ = self.broker.ask(
            SEND_BACK,
            group=self.group,
            offset=message.commit_log_offset,
            originTopic=message.topic,
            delayLevel=0,
            maxReconsumeTimes=16,
            unitMode="false",
        )
        return code == 0
