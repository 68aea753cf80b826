import pytest

from support.agent import Node


@pytest.fixture
def node(tmp_path):
    node = Node(tmp_path)
    yield node
    node.close()


@pytest.fixture
def link(node):
    return node.connect()
