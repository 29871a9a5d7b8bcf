import contextlib
import os
import subprocess

import psutil

from antilab.places import shipped
from tests.hosts import alive, wait_until

SCRIPT = ["bash", shipped("deploy") / "test-hosts"]


def users_of(processes, command):
    users = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.cmdline() == command:
                users.append(process.username())
    return users


def test_hosts_have_no_route_out_and_vanish_with_the_command(bare_hosts):
    """The fixture's hosts run at the same time, at the same addresses."""
    command = "ssh host2 'hostname; ip route; touch /tmp/mark'; echo done; exec sleep 600"
    as_sudo = {**os.environ, "SUDO_UID": "65534", "SUDO_GID": "65534", "SUDO_USER": "nobody"}
    with subprocess.Popen([*SCRIPT, "2", "sh", "-c", command], stdout=subprocess.PIPE, cwd="/", env=as_sudo) as hub:
        try:
            said = [line.split()[0] for line in iter(hub.stdout.readline, b"done\n")]
            started = psutil.Process(hub.pid).children(recursive=True)
            assert wait_until(lambda: users_of(started, ["sleep", "600"])) == ["nobody"]
        finally:
            hub.kill()
    assert said == [b"host2", b"10.77.0.0/24"]
    assert len(started) > 4
    wait_until(lambda: not any(map(alive, started)))
    assert not bare_hosts[1].path("/tmp/mark").exists()
    assert not os.path.exists("/run/test-hosts")


def test_a_packet_without_a_route_is_counted(bare_hosts):
    one, two, _ = bare_hosts
    assert not one.tried_to_get_out()
    one.run(f"ip route flush dev eth0; bash -c 'echo > /dev/udp/{two.address}/9' || true")
    assert one.tried_to_get_out()
