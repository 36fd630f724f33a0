"""UmaDB's side of the benchmark: one client's conditional appends, to a server in a given directory.

Each line of input is a count of appends. The answer is a JSON list of their times, in nanoseconds.
"""

import json
import socket
import subprocess
import sys
import time
from pathlib import Path

from umadb import AppendCondition, Client, Event, Query, QueryItem

# The quickest settings for one client. Its page cache is off by default.
TUNING = ["--page-cache-max-mb", "256", "--pipelined-writer", "false"]
START_SECS = 30
CALL = json.dumps(
    {"command": "git status && grep -n word src/file.rs | head", "cwd": "/srv/app"}
).encode()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def connect(port: int) -> Client:
    deadline = time.monotonic() + START_SECS
    while True:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return Client(f"http://127.0.0.1:{port}")
        if time.monotonic() > deadline:
            sys.exit("UmaDB did not start")
        time.sleep(0.05)


def append(client: Client, number: int) -> int:
    """Appends a call unless one has its id. Only the request is timed."""
    tags = [f"call-{number}"]
    events = [Event(event_type="call", tags=tags, data=CALL)]
    condition = AppendCondition(
        fail_if_events_match=Query(items=[QueryItem(tags=tags)])
    )
    started = time.perf_counter_ns()
    client.append(events, condition=condition)
    return time.perf_counter_ns() - started


def main() -> None:
    port, made = free_port(), 0
    program, database = (
        Path(sys.executable).with_name("umadb"),
        Path(sys.argv[1], "uma.db"),
    )
    command = [
        str(program),
        "--listen",
        f"127.0.0.1:{port}",
        "--db-path",
        str(database),
        *TUNING,
    ]
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    ) as server:
        try:
            client = connect(port)
            for count in map(int, sys.stdin):
                print(
                    json.dumps(
                        [append(client, made + index) for index in range(count)]
                    ),
                    flush=True,
                )
                made += count
        finally:
            server.kill()


if __name__ == "__main__":
    main()
