"""SpamProbe. One process scores message after message, until there is something to learn.

It is given the names of two files many times over, and locks each before it reads it. Holding the
lock on the next one makes it wait for the next message.
"""

import fcntl
import subprocess

MESSAGES = 1000  # for one process
VERDICTS = {b"SPAM": "spam", b"GOOD": "ham"}


def readable(mail):
    """SpamProbe passes over an empty file without a word."""
    return mail.raw if mail.raw.strip() else b"Subject:\n\n"


class Filter:
    def __init__(self, context):
        self.state = context.state
        # -M: a file is one message. -Y: whatever its Content-Length says.
        self.command = ["spamprobe", "-d", "db", "-M", "-Y", "-l", str(float(context.params["threshold"]))]
        self.reader = None
        self.files = [context.cleanup.enter_context((self.state / name).open("wb", buffering=0)) for name in "ab"]
        if not (self.state / "db").exists():
            self.run("-c", "create-db")

    def classify(self, mail):
        this, other = self.files
        if not self.reader:
            fcntl.lockf(this, fcntl.LOCK_EX)
            names = [this.name[-1], other.name[-1]] * (MESSAGES // 2)
            self.reader = subprocess.Popen([*self.command, "score", *names], cwd=self.state, stdout=subprocess.PIPE)
            self.left = len(names)
        this.seek(0)
        this.truncate()
        this.write(readable(mail))
        fcntl.lockf(other, fcntl.LOCK_EX)
        fcntl.lockf(this, fcntl.LOCK_UN)
        self.files.reverse()
        answer = self.reader.stdout.readline().split()
        if not answer:
            raise RuntimeError(f"spamprobe ended with status {self.reader.wait()}")
        self.left -= 1
        if not self.left:
            self.close()
        return VERDICTS[answer[0]], float(answer[1])

    def learn(self, mail, label):
        self.learn_many([(mail, label)])

    def unlearn(self, mail, label):
        self.unlearn_many([(mail, label)])

    def learn_many(self, lessons):
        # SpamProbe knows a message by its digest, and the last label counts.
        last = {mail.raw: (mail, "spam" if label == "spam" else "good") for mail, label in lessons}
        for verb in ("good", "spam"):
            self.register(verb, [mail for mail, its in last.values() if its == verb])

    def unlearn_many(self, lessons):
        self.register("remove", [mail for mail, _ in lessons])

    def register(self, verb, mails):
        self.close()
        names = [str(number) for number in range(len(mails))]
        for name, mail in zip(names, mails, strict=True):
            (self.state / name).write_bytes(readable(mail))
        if names:
            self.run(verb, *names)
        for name in names:
            (self.state / name).unlink()

    def run(self, *arguments):
        subprocess.run([*self.command, *arguments], cwd=self.state, check=True)

    def close(self):
        if self.reader:
            with self.reader as reader:
                reader.kill()
            self.reader = None
        # Berkeley DB's shared memory, which would still list the reader, and which it makes anew.
        for region in self.state.glob("db/__db.*"):
            region.unlink()
