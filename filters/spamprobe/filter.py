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

    def learn_many(self, lessons):
        """In the order given: SpamProbe learns a message again and again until it is sure of it.

        For that reason, too, removing a message does not undo its learning, and there is no `unlearn`.
        """
        self.close()
        orders = ""
        for number, (mail, label) in enumerate(lessons):
            (self.state / str(number)).write_bytes(readable(mail))
            orders += f"{'spam' if label == 'spam' else 'good'} {number}\n"
        self.run("learn-test", orders=orders)
        for number in range(len(lessons)):
            (self.state / str(number)).unlink()

    def run(self, *arguments, orders=""):
        command = [*self.command, *arguments]
        subprocess.run(command, input=orders, text=True, stdout=subprocess.DEVNULL, cwd=self.state, check=True)

    def close(self):
        if self.reader:
            with self.reader as reader:
                reader.kill()
            self.reader = None
        # Berkeley DB's shared memory, which would still list the reader, and which it makes anew.
        for region in self.state.glob("db/__db.*"):
            region.unlink()
