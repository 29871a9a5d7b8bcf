"""ifile. One process rates message after message from named pipes, until there is something to learn.

Every ifile on a machine holds one semaphore while it runs, and two that ask for it together can hang.
So each gets its own IPC namespace. Where the system forbids that, they take turns, one message each.
"""

import contextlib
import fcntl
import os
import shutil
import subprocess
from urllib.parse import quote, unquote

APART = ["unshare", "--map-current-user", "--ipc"]
MESSAGES = 1000  # for one process
END = b"---------\n"


def readable(mail):
    """ifile passes over an empty text without a word, and a NUL would end one."""
    return mail.raw.lstrip(b"\0") or b"\n"


class Filter:
    def __init__(self, context):
        self.state = context.state
        self.threshold = float(context.params["threshold"])
        self.apart = subprocess.run([*APART, "true"], capture_output=True).returncode == 0
        self.command = ["ifile", "--db-file=db", "--verbosity=0"]
        self.reader = None
        for name in ("pipe0", "pipe1"):
            os.mkfifo(self.state / name)

    def classify(self, mail):
        if not (self.state / "db").exists():
            return "unsure", 0
        lines = self.stream(mail) if self.apart else self.run(mail, "--query").splitlines()[:-1]
        ratings = {unquote(name): float(rating) for name, rating in map(bytes.split, lines)}
        if not ratings:  # the message has no words
            return "unsure", 0
        spam = ratings.pop("spam", None)
        if spam is None or not ratings:  # it has nothing to set spam against yet
            return max(ratings, key=ratings.get, default="spam"), 0
        best = max(ratings, key=ratings.get)
        score = round(spam - ratings[best], 8)
        return "spam" if score > self.threshold else best, score

    def learn(self, mail, label):
        """Never in a batch: ifile forgets rare words each time it ends, so a batch would learn something else."""
        self.close()
        self.run(mail, f"--insert={quote(label, safe='')}")

    def run(self, mail, option):
        (self.state / "message").write_bytes(readable(mail))
        with open(shutil.which("ifile"), "rb") as turn:
            if not self.apart:
                fcntl.flock(turn, fcntl.LOCK_EX)
            command = [*APART * self.apart, *self.command, option, "message"]
            return subprocess.run(command, cwd=self.state, stdout=subprocess.PIPE, check=True).stdout

    def stream(self, mail):
        if not self.reader:
            # Two pipes in turn, as ifile may not yet have closed the one that it read last.
            self.pipes = ["pipe0", "pipe1"] * (MESSAGES // 2)
            command = [*APART, "stdbuf", "-oL", *self.command, "--query", *self.pipes]
            self.reader = subprocess.Popen(command, cwd=self.state, stdout=subprocess.PIPE)
        with contextlib.suppress(BrokenPipeError):  # it reads only the start of a long message
            (self.state / self.pipes.pop(0)).write_bytes(readable(mail))
        lines = []
        while (line := self.reader.stdout.readline()) != END:
            if not line:
                raise RuntimeError(f"ifile ended with status {self.reader.wait()}")
            lines.append(line)
        if not self.pipes:
            self.close()
        return lines

    def close(self):
        if self.reader:
            with self.reader as reader:
                reader.kill()
            self.reader = None
