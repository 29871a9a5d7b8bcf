"""Job functions for the tests. Naming this module in `preload` sends it to the machines."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

from antilab.errors import InputError, MachineError

MODULES = [__name__]
DAEMON = "sleep 987654"
_calls = []


def echo(workplace, value):
    return value


def where(workplace, seconds=0):
    time.sleep(seconds)
    return workplace.machine


def zeros(workplace, size):
    return bytes(size)


def look_around(workplace, _):
    _calls.append(1)
    print("chatter", flush=True)
    workplace.advance(0.5)
    return {
        "calls": len(_calls),
        "main thread": threading.current_thread() is threading.main_thread(),
        "threads": len(os.listdir("/proc/self/task")),
        "scratch": (list(workplace.scratch.iterdir()), workplace.scratch.stat().st_mode & 0o777),
    }


def versions(workplace, names):
    return {name: (__import__(name).__version__, __import__(name).__file__) for name in names}


def read_asset(workplace, argument):
    key, name = argument
    return (workplace.assets[key] / name).read_text()


def leave_mess(workplace, then=0):
    """A daemon that has detached itself, and a folder that cannot simply be removed."""
    pid = int(subprocess.check_output(f"(setsid {DAEMON} > /dev/null 2>&1 & echo $!)", shell=True))
    (workplace.scratch / "closed/inner").mkdir(parents=True)
    (workplace.scratch / "closed").chmod(0)
    print(pid, workplace.scratch, file=sys.stderr, flush=True)
    time.sleep(then)
    return pid, str(workplace.scratch)


def span(workplace, seconds):
    start = time.monotonic()
    time.sleep(seconds)
    return start, time.monotonic()


def fail(workplace, how):
    if how in ("kill", "stuck"):
        os.kill(os.getpid(), signal.SIGKILL if how == "kill" else signal.SIGVTALRM)
    if how == "exit":
        sys.exit(0)
    raise {"input": InputError, "machine": MachineError, "bug": ZeroDivisionError}[how]("as planned")


def fail_once(workplace, argument):
    how, mark = argument
    if not os.path.exists(mark):
        Path(mark).touch()
        if how == "guard":
            print(leave_mess(workplace)[0], file=open(mark, "w"), flush=True)  # noqa: SIM115
            os.kill(os.getppid(), signal.SIGKILL)
            time.sleep(60)
        fail(workplace, how)
    return "second try"


def freeze_once(workplace, argument):
    """Its guard stands still, as on a frozen machine. Then it ends in the way named."""
    how, mark = argument
    if os.path.exists(mark):
        return "second try"
    Path(mark).touch()
    time.sleep(0.3)
    os.kill(os.getppid(), signal.SIGSTOP)
    time.sleep(1.6)
    os.kill(os.getppid(), signal.SIGCONT)
    return fail(workplace, how) if how == "stuck" else how


def kill_worker(workplace, _):
    import psutil

    psutil.Process().parents()[2].kill()  # above the guard and the zygote
    time.sleep(60)


def held(workplace, value):
    """Waits, with a daemon running, for as long as its machine has the file /run/hold."""
    leave_mess(workplace)
    while os.path.exists("/run/hold"):
        time.sleep(0.05)
    return value


def slow_on(workplace, machine):
    time.sleep(600 if workplace.machine == machine else 0.1)
    return workplace.machine


def system(workplace, _):
    return Path("/etc/os-release").read_text()


def chance(workplace, _):
    return os.urandom(8)


def agent(workplace, job):
    """Serves a port on its machine's address, and calls the other agents' ports when asked."""
    daemon, _ = leave_mess(workplace)
    listener = socket.create_server((workplace.addresses[workplace.machine], 0))
    job.send((socket.gethostname(), listener.getsockname(), daemon))
    while True:
        request = job.recv()
        if isinstance(request, str):
            fail(workplace, request)
        with socket.create_connection(request, 30) as connection:
            job.send(connection.getpeername()[0])


def need_company(workplace, _):
    if len(workplace.agents) < 2:
        raise InputError("it needs two machines")
    return len(conduct(workplace)[2])


def conduct(workplace, request=None):
    met = {machine: channel.recv() for machine, channel in workplace.agents.items()}
    for channel in workplace.agents.values():
        for _, address, _ in met.values():
            channel.send(request or address)
            assert channel.recv() == address[0]
    while os.path.exists("/run/hold"):
        Path("/tmp/holding").touch()
        time.sleep(0.05)
    return workplace.machine, dict(workplace.addresses), met
