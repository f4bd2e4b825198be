"""Sends inserts or point reads through the Python driver. ../driver.go says how bench talks to it."""

import random
import sys
import time

from cassandra import ConsistencyLevel
from cassandra.cluster import Cluster
from cassandra.concurrent import execute_concurrent_with_args

PAYLOAD_SIZE = 184

action, host, port, table, rows = sys.argv[1:]
session = Cluster([host], port=int(port)).connect()
if action == "insert":
    statement = session.prepare(f"INSERT INTO {table} (id, version, payload) VALUES (?, ?, ?)")
else:
    statement = session.prepare(f"SELECT id, version, payload FROM {table} WHERE id = ?")
statement.consistency_level = ConsistencyLevel.QUORUM


def values(first, count, deadline):
    for i in range(first, first + count):
        yield (i, i + 1, random.randbytes(PAYLOAD_SIZE)) if action == "insert" else (random.randrange(int(rows)),)
        if time.monotonic() > deadline:
            return


def check(result):
    row = result.one()
    if row is None or row.version != row.id + 1 or len(row.payload) != PAYLOAD_SIZE:
        sys.exit(f"an item is not as it was written: {row}")


print("ready", flush=True)
for line in sys.stdin:
    first, count, concurrency, milliseconds = map(int, line.split())
    plan = values(first, count, time.monotonic() + milliseconds / 1000)
    done = 0
    for _, result in execute_concurrent_with_args(session, statement, plan, concurrency=concurrency, results_generator=True):
        if action == "read":
            check(result)
        done += 1
    print(done, flush=True)
