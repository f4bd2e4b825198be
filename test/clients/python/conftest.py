import os
import uuid
from collections import namedtuple
from pathlib import Path

import pytest

Server = namedtuple("Server", "host port keyspace")


@pytest.fixture(scope="session")
def server():
    return Server(os.environ["CQL_HOST"], int(os.environ["CQL_PORT"]), os.environ["CQL_KEYSPACE"])


@pytest.fixture
def owner():
    return uuid.uuid4()


@pytest.fixture
def literal_insert(owner):
    """The statement that writes the owner's row 0 with a literal of every type."""
    path = Path(__file__).parent.parent / "testdata" / "insert.cql"
    return path.read_text(encoding="utf-8").replace("$owner", str(owner))
