import pytest

from tests.hosts import running_hosts


@pytest.fixture
def hosts():
    with running_hosts(3, shared_home=True) as hosts:
        hosts.stock()
        yield hosts


@pytest.fixture
def bare_hosts():
    with running_hosts(3, shared_home=True) as hosts:
        yield hosts
