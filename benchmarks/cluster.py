"""Thirty-two test hosts. Needs root, and what deploy/test-hosts needs.

The hosts share this machine's cores, so the filter sleeps instead of computing, and they share a home
folder, so that they fit in its memory.
"""

import tempfile
from pathlib import Path

from benchmarks.measure import antilab, figure
from tests.hosts import running_hosts
from tests.kit import python_filter

HOSTS = 32
ROUNDS = 3  # runs for each host
SECONDS = 5  # that a run sleeps
WORLD = ("--set", "servers=1", "--set", "users_per_server=10", "--set", "pretrain=0", "--jobs", 1)
# It notes when it worked. Start-up is all that comes before the first note.
SLEEPER = f"""
    import os, time
    class Filter:
        def __init__(self, context):
            self.note()
            time.sleep({SECONDS} * (10 if os.path.exists("/run/slow") else 1))
        def note(self):
            with open(os.path.expanduser("~/notes"), "a") as notes:
                print(time.time(), file=notes)
        def classify(self, mail):
            return "ham", None
"""


def main():
    with tempfile.TemporaryDirectory() as name, running_hosts(HOSTS, shared_home=True) as hosts:
        folder = Path(name)
        options = ("--filter", python_filter(folder / "sleeper", SLEEPER), *WORLD, *hosts.options)
        notes = hosts[0].path("/home/tester/notes")

        def runs(count, out):
            """The whole command's cost, and the seconds from the first job's start to the last log."""
            notes.unlink(missing_ok=True)
            cost, _ = antilab("runs", count, *options, "--out", folder / out)
            logs = list((folder / out).rglob("*.xml"))
            assert len(logs) == count
            return cost, max(log.stat().st_mtime for log in logs) - min(map(float, notes.read_text().split()))

        first, _ = antilab("build", *options)
        again, built = antilab("build", *options, "--json")
        figure(f"unchanged build of {HOSTS} hosts, seconds", again.wall, at_most=5, detail=f"first: {first.wall:.1f} s")
        figure("bytes that it sent", sum(machine["sent"] for machine in built["machines"]), at_most=0)

        cost, many = runs(HOSTS * ROUNDS, "many")
        hosts[0].run("touch /run/slow")
        _, uneven = runs((HOSTS - 1) * ROUNDS - 1, "uneven")
        hosts.list("host2")
        _, one = runs(ROUNDS, "one")
        detail = f"start-up and shut-down: {cost.wall - many:.1f} s"
        figure(f"{HOSTS} hosts against one, start-up aside", one * HOSTS / many, at_least=28, detail=detail)
        detail = f"{uneven:.1f} s; its one job alone takes {10 * SECONDS} s"
        figure("time with one host ten times slower, against none", uneven / many, at_most=1.5, detail=detail)


if __name__ == "__main__":
    main()
