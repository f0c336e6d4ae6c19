#!/usr/bin/env python3
"""Times `hotfire serve` from its launch to its answer to a first route request.

benches/serve.py target/release/hotfire
"""

import json
import socket
import statistics
import struct
import subprocess
import sys
import time

STARTS = 50
ROUTE = {"code": 105, "language": "OTHER", "version": 401, "opaque": 1, "flag": 0}


def millis_to_first_route(hotfire: str) -> float:
    began = time.perf_counter()
    command = [hotfire, "serve", "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            host, port = json.loads(server.stdout.readline())["name_server"].split(":")
            header = json.dumps({**ROUTE, "extFields": {"topic": "orders"}}).encode()
            with socket.create_connection((host, int(port))) as client:
                client.sendall(struct.pack(">ii", 4 + len(header), len(header)) + header)
                assert b"brokerAddrs" in client.recv(65536)
            return (time.perf_counter() - began) * 1000
        finally:
            server.kill()


times = [millis_to_first_route(sys.argv[1]) for _ in range(STARTS)]
print(f"median {statistics.median(times):.1f} ms, slowest {max(times):.1f} ms, of {STARTS} starts")
