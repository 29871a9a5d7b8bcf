import pytest

from tests import needs
from tests.hosts import running_hosts


@pytest.fixture
def hosts():
    with running_hosts(3, shared_home=True) as hosts:
        yield hosts


@pytest.fixture
def _mail_servers():
    needs.root()
    needs.program("postfix", "postfix")
    needs.program("dovecot", "dovecot-imapd and dovecot-lmtpd")
    needs.program("sudo", "sudo")
