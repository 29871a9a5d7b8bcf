"""Test hosts for any test, made by deploy/test-hosts. They start in under a second.

    with running_hosts(3) as hosts:
        antilab("runs", 2, *hosts.options)
        hosts[0].run("ls /home/tester")

Inside the block, this thread and whatever it starts are on the hosts' network, which has no route out.
"""

import contextlib
import ctypes
import os
import shutil
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from antilab import places
from antilab.cluster.fleet import Fleet
from antilab.cluster.machines import read_machines
from antilab.settings.ssh import Ssh
from tests import needs


def wait_until(condition, seconds=60):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.05)
    return value


@dataclass
class Host:
    name: str
    address: str
    init: psutil.Process

    def path(self, path):
        """One of its files, as seen from outside."""
        return Path(f"/proc/{self.init.pid}/root{path}")

    def run(self, script):
        """A shell script, as its root. It works without sshd or a network."""
        command = ["nsenter", "--all", "--target", str(self.init.pid), "sh", "-ec", script]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def processes(self, containing=""):
        """All that runs on it, but for init, its `sleep infinity`, and sshd."""
        return [
            process
            for process, command in self._commands()
            if containing in command and command != "sleep infinity" and not command.startswith("sshd")
        ]

    def _commands(self):
        for process in self.init.children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if command := " ".join(process.cmdline()):
                    yield process, command

    def listeners(self):
        """The `address:port` of every listening TCP or UDP socket."""
        return [line.split()[4] for line in self.run("ss -Hlntu").splitlines()]

    def kill_sshd(self):
        for process, command in list(self._commands()):
            if command.startswith("sshd"):
                with contextlib.suppress(psutil.Error):
                    process.kill()

    def cut_off(self):
        needs.program("nft", "nftables")
        self.run(
            "nft add table inet cut; for hook in input output; do "
            'nft add chain inet cut $hook "{ type filter hook $hook priority 0; policy drop; }"; done; '
            "nft add rule inet cut input iif lo accept; nft add rule inet cut output oif lo accept"
        )

    def freeze(self, number=signal.SIGSTOP):
        for process, _ in list(self._commands()):
            with contextlib.suppress(psutil.Error):
                process.send_signal(number)

    def thaw(self):
        self.freeze(signal.SIGCONT)

    def fill(self, *folders):
        """Leave no room in these folders: by default, wherever scratch folders go."""
        for folder in folders or ("/dev/shm", "/tmp"):
            used = shutil.disk_usage(self.path(folder)).used
            self.run(f"mount -o remount,size={used + 65536} {folder}; cat /dev/zero > {folder}/ballast || true")


class Hosts(list):
    """`folder` holds machines.txt, ssh_config, known_hosts and key; a test may change them."""

    def __init__(self, hosts, folder):
        super().__init__(hosts)
        self.folder = folder
        self.machines = folder / "machines.txt"
        self.ssh = Ssh(config=str(folder / "ssh_config"))
        self.options = ["--machines", str(self.machines), "--set", f"ssh.config={self.ssh.config}"]
        self.notices = []

    def list(self, *lines):
        """Rewrite machines.txt. Logins: tester (the default), admin (may use sudo) and root."""
        self.machines.write_text("".join(f"{line}\n" for line in lines))

    def fleet(self, **changes):
        usual = {"machines": read_machines(self.machines), "ssh": self.ssh, "notify": self.notices.append}
        return Fleet(**usual | changes)


def _enter(namespace):
    assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0


@contextlib.contextmanager
def running_hosts(count, shared_home=False):
    """With `shared_home`, as on NFS, `build` uploads only once: about a second less for each host."""
    needs.root()
    needs.program("sshd", "openssh-server")
    needs.program("ssh", "openssh-client")
    needs.program("ip", "iproute2")
    script = ["bash", places.shipped("deploy") / "test-hosts", *["--shared-home"] * shared_home, str(count)]
    with contextlib.ExitStack() as stack:
        hub = stack.enter_context(
            subprocess.Popen(
                [*script, "sh", "-c", "echo ready; exec cat"],  # so they end with us, however we end
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={name: value for name, value in os.environ.items() if name != "SUDO_UID"},
            )
        )
        assert hub.stdout.readline() == b"ready\n"
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hosts-")))
        for name in ("machines.txt", "ssh_config", "known_hosts", "key", "key.pub"):
            text = Path(f"/proc/{hub.pid}/root/run/test-hosts/{name}").read_text()
            (folder / name).touch(mode=0o600)
            (folder / name).write_text(text.replace("/run/test-hosts", str(folder)))
        inits = [init for child in psutil.Process(hub.pid).children() for init in child.children()]
        by_name = {Path(f"/proc/{init.pid}/root/run/ready").read_text().strip(): init for init in inits}
        stack.callback(_enter, stack.enter_context(open("/proc/thread-self/ns/net")))
        _enter(stack.enter_context(open(f"/proc/{hub.pid}/ns/net")))
        yield Hosts([Host(f"host{n}", f"10.77.0.{n + 10}", by_name[f"host{n}"]) for n in range(1, count + 1)], folder)
