import os
import subprocess
from pathlib import Path

import pytest
from cassandra.cluster import Cluster

READY = "Sibyl is ready for CQL clients on "


@pytest.fixture
def sibyl():
    """Starts a server for one test, with the schema applied, and gives its host and port."""
    binary = os.environ.get("SIBYL_BINARY", "sibyl")
    schema = Path(__file__).with_name("schema.cql")
    command = [binary, "serve", "--in-memory", "--port", "0", "--init", schema]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            line = server.stdout.readline()
            assert line.startswith(READY), "Sibyl did not start; its standard error says why"
            host, port = line.removeprefix(READY).rsplit(":", 1)
            yield host, int(port)
        finally:
            server.terminate()


@pytest.fixture
def session(sibyl):
    host, port = sibyl
    with Cluster([host], port=port) as cluster:
        yield cluster.connect("shop")
