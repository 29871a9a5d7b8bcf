"""bogofilter in bulk mode: one process scores message after message, until there is something to learn."""

import os
import shutil
import subprocess

VERDICTS = {b"S": "spam", b"H": "ham", b"U": "unsure"}


class Filter:
    def __init__(self, context):
        self.state = context.state
        self.message = os.open(self.state / "message", os.O_WRONLY | os.O_CREAT, 0o600)
        self.reader = None
        # -C: no configuration file. -y 0: no dates in the word list.
        self.command = [shutil.which("bogofilter") or "bogofilter", "-C", "-y", "0", "-d", str(self.state)]
        self.scoring = [f"--{name.replace('_', '-')}={float(value)}" for name, value in context.params.items()]
        self.scoring += ["-b", "-t", "--terse-format=%1.1c %0.16f"]
        wordlist = self.state / "wordlist.db"
        if not wordlist.exists():  # bogofilter takes a missing list for an error
            subprocess.run(["bogoutil", "-C", "-l", wordlist], stdin=subprocess.DEVNULL, check=True)

    def classify(self, mail):
        if not self.reader:
            self.reader = self.start(self.scoring, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.put(mail)
        self.reader.stdin.write(b"message\n")
        answer = b""
        while not answer.endswith(b"\n"):
            if not (more := self.reader.stdout.read(4096)):
                raise RuntimeError(f"bogofilter ended with status {self.reader.wait()}")
            answer += more
        verdict, score = answer.split()[-2:]
        return VERDICTS[verdict], float(score)

    def learn(self, mail, label):
        self.put(mail)
        self.register("-s" if label == "spam" else "-n", ["message"])

    def unlearn(self, mail, label):
        self.put(mail)
        self.register("-S" if label == "spam" else "-N", ["message"])

    def learn_many(self, lessons):
        self.register_many(lessons, spam="-s", ham="-n")

    def unlearn_many(self, lessons):
        self.register_many(lessons, spam="-S", ham="-N")

    def register_many(self, lessons, spam, ham):
        names = {}
        for number, (mail, label) in enumerate(lessons):
            (self.state / str(number)).write_bytes(mail.raw)
            names.setdefault(spam if label == "spam" else ham, []).append(str(number))
        for option, own in names.items():
            self.register(option, own)
        for number in range(len(lessons)):
            (self.state / str(number)).unlink()

    def register(self, option, names):
        """From files, because bogofilter splits its standard input at each line that starts with "From "."""
        self.stop_reader()  # it keeps writers out
        if status := self.start([option, "-B", *names]).wait():
            raise RuntimeError(f"bogofilter {option} ended with status {status}")

    def put(self, mail):
        if os.pwrite(self.message, mail.raw, 0) < mail.size:
            raise OSError("there is no room for the message")
        os.ftruncate(self.message, mail.size)

    def start(self, options, **streams):
        return subprocess.Popen(self.command + options, cwd=self.state, **streams)

    def stop_reader(self):
        if self.reader:
            with self.reader as reader:
                reader.kill()
            self.reader = None

    def close(self):
        self.stop_reader()
        os.close(self.message)
