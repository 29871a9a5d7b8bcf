"""Whole commands, on test hosts."""

import contextlib
import json
import signal
import subprocess
import sys

import pytest

from tests.cluster import work
from tests.hosts import running_hosts, wait_until
from tests.kit import SMALL, logs_in, python_filter

WORKER = "antilab.cluster.worker"


@pytest.fixture
def waiting(tmp_path):
    """Options for a learning filter that, with a daemon running, waits while its machine has /run/hold.

    If that file holds a number, it waits only on the runs after so many instances.
    """
    code = f"""
        import os, subprocess, time, zlib
        class Filter:
            def __init__(self, context):
                self.seen = 0
                if os.path.exists("/run/hold"):
                    with open("/tmp/instances", "a") as count:
                        count.write(".")
                    if os.path.getsize("/tmp/instances") > int(open("/run/hold").read() or 0):
                        subprocess.run("setsid {work.DAEMON} &", shell=True)
                        while os.path.exists("/run/hold"):
                            time.sleep(0.05)
            def learn(self, mail, label):
                self.seen = zlib.crc32(mail.raw, self.seen)
            def classify(self, mail):
                score = zlib.crc32(mail.raw, self.seen) % 100
                return "spam" if score > 50 else "ham", score
    """
    return ["--filter", python_filter(tmp_path / "waiting", code, "timeout: 10m"), *SMALL]


@contextlib.contextmanager
def started(folder, *arguments):
    """A command in the background, and a function that gives what it has said so far."""
    with open(folder / "said", "w") as said:
        command = [sys.executable, "-m", "antilab", *map(str, arguments)]
        with subprocess.Popen(command, cwd=folder, stdout=said, stderr=said) as process:
            try:
                yield process, (folder / "said").read_text
            finally:
                process.kill()


def clean(host):
    return not host.processes() and not host.run("find /dev/shm /tmp -maxdepth 1 -name 'antilab*'")


def test_a_seed_gives_the_same_logs_on_any_machines(antilab, tmp_path):
    for jobs in "12":
        antilab("runs", 3, *SMALL, "--jobs", jobs, "--out", jobs, env={"PYTHONHASHSEED": jobs})
    with running_hosts(3) as hosts:
        for number, host in enumerate(hosts, 4):
            host.run(f"echo export PYTHONHASHSEED={number} > /home/tester/.bashrc")
        table = antilab("build", *SMALL, *hosts.options).stdout
        assert [line.split()[0] for line in table.splitlines()] == ["machine", "host1", "host2", "host3"]
        done = antilab("runs", 3, *SMALL, *hosts.options, "--jobs", 1, "--out", "3", env={"PYTHONHASHSEED": "3"})
        assert "Lost" not in done.stderr
        assert "idle" in antilab("status", *hosts.options).stdout
        cleared = json.loads(antilab("teardown", *hosts.options, "--json").stdout)["machines"]
        assert [(one["machine"], one["freed"] > 0) for one in cleared] == [(host.name, True) for host in hosts]
    assert len(logs_in(tmp_path / "1")) == 3
    assert logs_in(tmp_path / "1") == logs_in(tmp_path / "2") == logs_in(tmp_path / "3")
    timings = "".join(path.read_text() for path in (tmp_path / "3").rglob("run-*.json"))
    assert all(host.name in timings for host in hosts)


def test_five_kinds_of_failure_at_once_change_no_log(antilab, tmp_path, waiting):
    antilab("runs", 8, *waiting, "--out", "calm")
    with running_hosts(5, shared_home=True) as hosts:
        worker, sshd, cut, frozen, full = hosts
        for host in hosts:
            host.run("touch /run/hold")
        with started(tmp_path, "runs", 8, *waiting, *hosts.options, "--jobs", 1, "--out", "storm") as (master, said):
            wait_until(lambda: all(host.processes(work.DAEMON) for host in hosts))
            worker.processes(WORKER)[0].kill()
            sshd.kill_sshd()
            cut.cut_off()
            frozen.freeze()
            full.fill()
            full.run("rm /run/hold")
            for notice in (
                "Lost host1: its worker was ended by signal 9",
                "host1 is back at work",
                "Lost host2: the SSH connection was closed",
                "Lost host3: it stopped answering",
                "Lost host4: it stopped answering",
                "Going on without host5: the disk that holds",
            ):
                wait_until(lambda notice=notice: notice in said() or master.poll() is not None)
                assert notice in said()
            worker.run("rm /run/hold")
            assert master.wait() == 0, said()
        frozen.thaw()
        wait_until(lambda: all(map(clean, hosts)), 30)
    assert len(logs_in(tmp_path / "calm")) == 8
    assert logs_in(tmp_path / "storm") == logs_in(tmp_path / "calm")


@pytest.mark.parametrize("ending", ["kill -9", "Ctrl-C", "no machine left"])
def test_a_test_that_is_cut_short_leaves_whole_logs_and_carries_on(antilab, hosts, tmp_path, waiting, ending):
    antilab("runs", 3, *waiting, "--out", "calm")
    hosts.list("host1 slots=1")
    hosts[0].run("echo 2 > /run/hold")
    command = ["runs", 3, *waiting, *hosts.options, "--out", "out"]
    with started(tmp_path, *command) as (master, said):
        wait_until(lambda: hosts[0].processes(work.DAEMON) and logs_in(tmp_path / "out"))
        if ending == "no machine left":
            hosts[0].kill_sshd()
        else:
            master.send_signal(signal.SIGKILL if ending == "kill -9" else signal.SIGINT)
        assert master.wait(30) != 0
    assert ("No machine is left" in said()) == (ending == "no machine left")
    assert "Traceback" not in said()
    assert "%" not in said()
    wait_until(lambda: clean(hosts[0]), 30)
    hosts.list("host2")
    assert "already has 1 of the 3 runs" in antilab(*command).stderr
    assert logs_in(tmp_path / "out") == logs_in(tmp_path / "calm")


def test_an_unreachable_host_and_an_unknown_key_give_one_message_and_no_rate(antilab, hosts):
    hosts[0].kill_sshd()
    (hosts.folder / "known_hosts").write_text("")
    for machine, code, reason in [("host1", 1, "Connection refused"), ("host2", 2, "--accept-new-hosts")]:
        hosts.list(machine)
        done = antilab("runs", 1, *SMALL, *hosts.options, code=code)
        assert done.stdout == ""
        *_, headline, detail = done.stderr.splitlines()
        assert headline == "Error: No machine can be used."
        assert detail.startswith(f"  {machine}: ")
        assert detail.endswith(reason)
    hosts.list("host1", "localhost")
    done = antilab("status", *hosts.options, code=1)
    assert ("localhost" in done.stdout, "host1: cannot connect" in done.stderr) == (True, True)
