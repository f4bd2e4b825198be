"""cqlsh, run as a user runs it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PLACE = "{name: 'lobby', floor: -1, tags: {'dry', 'warm'}}"
PRINTED = {
    "a_static": "shared",
    "a_ascii": "plain",
    "a_bigint": "-9223372036854775808",
    "a_blob": "0x00cafe",
    "a_boolean": "True",
    "a_date": "1969-07-20",
    "a_decimal": "-12345.6789",
    "a_double": "2.125",
    "a_duration": "1y2mo3d4s",
    "a_float": "-1.5",
    "a_inet": "2001:db8::1",
    "a_int": "2147483647",
    "a_smallint": "-32768",
    "a_text": "žluťoučký 🐎",
    "a_time": "13:14:15.123456789",
    "a_timestamp": "2024-02-29 12:30:45.678000+0000",
    "a_timeuuid": "5f1b3c40-d6fe-11ee-8000-0123456789ab",
    "a_tinyint": "127",
    "a_uuid": "0f8e7d6c-5b4a-4392-8170-fedcba987654",
    "a_varchar": "it's",
    "a_varint": "-123456789012345678901234567890",
    "a_list": "[3, 1, 3]",
    "a_set": "{'a', 'b'}",
    "a_map": "{'x': 1, 'y': 2}",
    "a_tuple": "(7, 'seven')",
    "a_udt": PLACE,
    "a_nested": f"{{'home': [{PLACE}]}}",
    "a_vector": "[0.5, -2, 8.25]",
    "a_text_vector": "['one', 'three']",
}


@pytest.fixture
def cqlsh(server, tmp_path):
    """Types a script into cqlsh and returns what it printed."""

    def run(script, *flags):
        program = Path(sys.executable).with_name("cqlsh")
        done = subprocess.run(
            [program, server.host, str(server.port), "--keyspace", server.keyspace, *flags],
            input=script + "\n",
            # An empty home keeps the user's own cqlshrc and history out of it.
            env=os.environ | {"HOME": str(tmp_path), "TZ": "UTC", "PYTHONUTF8": "1"},
            cwd=tmp_path,
            capture_output=True,
            encoding="utf-8",
            timeout=60,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def table_rows(output):
    """Returns the rows of the printed tables, each as a dictionary from heading to cell."""
    lines = [[cell.strip() for cell in line.split(" | ")] for line in output.splitlines() if " | " in line]
    assert lines, output
    return [dict(zip(lines[0], line, strict=True)) for line in lines if line != lines[0]]


def expected_row(owner, seq):
    return {"owner": str(owner), "shard": "0", "seq": str(seq)} | PRINTED


def insert_rows(literal_insert, owner, count):
    return "".join(literal_insert.replace(f"{owner}, 0, 0,", f"{owner}, 0, {seq},") + ";\n" for seq in range(count))


def select(owner):
    return f"SELECT * FROM every_type WHERE owner = {owner} AND shard = 0;"


def test_batch_and_select(cqlsh, owner, literal_insert):
    output = cqlsh(f"BEGIN BATCH\n{insert_rows(literal_insert, owner, 2)}APPLY BATCH;\n{select(owner)}")
    assert table_rows(output) == [expected_row(owner, 1), expected_row(owner, 0)]


def test_counter(cqlsh, owner):
    add = f"UPDATE counters SET total = total + 21 WHERE owner = {owner} AND seq = 0;\n"
    output = cqlsh(f"{add}{add}SELECT seq, total FROM counters WHERE owner = {owner};")
    assert table_rows(output) == [{"seq": "0", "total": "42"}]


def test_paging(cqlsh, owner, literal_insert):
    cqlsh(insert_rows(literal_insert, owner, 5))
    # As on a terminal, cqlsh waits for Enter after each page but the last.
    output = cqlsh(f"PAGING 2\n{select(owner)}\n\n\nEXIT", "--tty", "--no-color")
    after_banner = output.partition("Page size: 2")[2]
    pages = [table_rows(page) for page in after_banner.split("---MORE---")]
    assert pages == [[expected_row(owner, seq) for seq in page] for page in ([4, 3], [2, 1], [0])]


def test_describe(cqlsh, server):
    output = cqlsh("DESCRIBE KEYSPACE;")
    assert re.findall(r"^CREATE (\w+ \S+)", output, re.MULTILINE) == [
        f"KEYSPACE {server.keyspace}",
        f"TYPE {server.keyspace}.place",
        f"TABLE {server.keyspace}.counters",
        f"TABLE {server.keyspace}.every_type",
    ]
    for part in (
        "{'class': 'NetworkTopologyStrategy', 'datacenter1': '1'}",
        "    tags frozen<set<text>>\n",
        "    a_static text static,\n",
        "    a_nested map<text, frozen<list<frozen<place>>>>,\n",
        "    PRIMARY KEY ((owner, shard), seq)\n) WITH CLUSTERING ORDER BY (seq DESC)\n",
    ):
        assert part in output

    words = cqlsh("DESCRIBE KEYSPACES; DESCRIBE TABLES; DESCRIBE TYPES; DESCRIBE CLUSTER;").split()
    assert {server.keyspace, "system_schema", "counters", "every_type", "place", "Murmur3Partitioner"} <= set(words)


def test_copy_to_and_from(cqlsh, owner, literal_insert, tmp_path):
    # cqlsh cannot read a duration from CSV, whatever the server.
    columns = [column for column in expected_row(owner, 0) if column != "a_duration"]
    copy = f"COPY every_type ({', '.join(columns)})"
    cqlsh(f"{insert_rows(literal_insert, owner, 5)}{copy} TO 'all.csv';")

    exported = (tmp_path / "all.csv").read_text(encoding="utf-8").splitlines(keepends=True)
    owned = [line for line in exported if line.startswith(str(owner))]
    assert len(owned) == 5
    (tmp_path / "owned.csv").write_text("".join(owned), encoding="utf-8")

    output = cqlsh(
        f"DELETE FROM every_type WHERE owner = {owner} AND shard = 0;\n{copy} FROM 'owned.csv';\n{select(owner)}"
    )
    assert table_rows(output) == [expected_row(owner, seq) | {"a_duration": "null"} for seq in reversed(range(5))]
