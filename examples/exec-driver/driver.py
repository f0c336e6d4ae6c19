"""The smallest useful driver. Put your own client in the place of `toy_client`.

hotfire run offset-waits-for-stuck-message --client "exec:python3 examples/exec-driver/driver.py"
"""

import itertools
import json
import os
import socket
import threading
import zlib
from queue import SimpleQueue
from typing import Any

from toy_client import Message, PushConsumer

Json = dict[str, Any]

host, port = os.environ["HOTFIRE_DRIVER_ADDR"].split(":")
harness = socket.create_connection((host, int(port)))
sending = threading.Lock()
call_numbers = itertools.count(1)
calls: dict[int, SimpleQueue[str]] = {}
consumers: dict[str, PushConsumer] = {}


def send(**report: Any) -> None:
    with sending:
        harness.sendall(json.dumps(report).encode() + b"\n")


def listen(start: Json, message: Message) -> bool:
    """Reports one listener call, and blocks until hotfire says how it ends."""
    properties = message.properties
    described = {
        "topic": message.topic,
        "queue_id": message.queue_id,
        "queue_offset": message.queue_offset,
        "commit_log_offset": message.commit_log_offset,
        "reconsume_times": message.reconsume_times,
        "tag": properties.get("TAGS"),
        "keys": properties.get("KEYS", "").split(),
        "properties": {k: v for k, v in properties.items() if k in start["report_properties"]},
        "body_length": len(message.body),
        "body_crc32": zlib.crc32(message.body),
    }
    call = next(call_numbers)
    result = calls[call] = SimpleQueue()
    send(type="delivery", consumer=start["consumer"], call=call, messages=[described])
    return result.get() == "success"


def obey(command: Json) -> None:
    name = command["consumer"]
    try:
        if command["type"] == "start":
            consumers[name] = PushConsumer(
                command["name_servers"][0],
                command["group"],
                list(command["subscriptions"]),
                lambda message: listen(command, message),
            )
        elif name in consumers:
            consumers.pop(name).stop()
        send(type="done", consumer=name)
    except OSError as refusal:
        send(type="refused", consumer=name, reason=str(refusal))


send(
    type="hello",
    format=1,
    client="toy client",
    capabilities=[],
    settable=[],
    fixed={"start_from": "first", "batch_size": 1, "max_retries": "unset"},
)
for line in harness.makefile():
    command = json.loads(line)
    if command["type"] == "outcome":
        calls.pop(command["call"]).put(command["result"])
    else:
        threading.Thread(target=obey, args=[command]).start()
os._exit(0)
