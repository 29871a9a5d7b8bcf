"""bogofilter in bulk mode: one process scores message after message, until there is something to learn."""

import subprocess

VERDICTS = {b"S": "spam", b"H": "ham", b"U": "unsure"}


class Filter:
    def __init__(self, context):
        self.state = context.state
        self.message = self.state / "message"
        self.reader = None
        # -C: no configuration file. -y 0: no dates in the word list.
        self.command = ["bogofilter", "-C", "-y", "0", "-d", str(self.state), "-b"]
        self.scoring = [f"--{name.replace('_', '-')}={float(value)}" for name, value in context.params.items()]
        self.scoring += ["-t", "--terse-format=%1.1c %0.16f"]
        wordlist = self.state / "wordlist.db"
        if not wordlist.exists():  # bogofilter takes a missing list for an error
            subprocess.run(["bogoutil", "-C", "-l", wordlist], stdin=subprocess.DEVNULL, check=True)

    def classify(self, mail):
        if not self.reader:
            pipe = subprocess.PIPE
            self.reader = subprocess.Popen(self.command + self.scoring, stdin=pipe, stdout=pipe, cwd=self.state)
        self.message.write_bytes(mail.raw)
        self.reader.stdin.write(b"message\n")
        self.reader.stdin.flush()
        answer = self.reader.stdout.readline()
        if not answer:
            raise RuntimeError(f"bogofilter ended with status {self.reader.wait()}")
        verdict, score = answer.split()[-2:]
        return VERDICTS[verdict], float(score)

    def learn(self, mail, label):
        self.learn_many([(mail, label)])

    def unlearn(self, mail, label):
        self.unlearn_many([(mail, label)])

    def learn_many(self, lessons):
        self.register(lessons, spam="-s", ham="-n")

    def unlearn_many(self, lessons):
        self.register(lessons, spam="-S", ham="-N")

    def register(self, lessons, spam, ham):
        """From files, because bogofilter splits its standard input at each line that starts with "From "."""
        self.close()  # a reader keeps writers out
        names = {}
        for number, (mail, label) in enumerate(lessons):
            (self.state / str(number)).write_bytes(mail.raw)
            names.setdefault(spam if label == "spam" else ham, []).append(f"{number}\n")
        for option, lines in names.items():
            subprocess.run([*self.command, option], input="".join(lines), text=True, cwd=self.state, check=True)
        for number in range(len(lessons)):
            (self.state / str(number)).unlink()

    def close(self):
        if self.reader:
            with self.reader as reader:
                reader.kill()
            self.reader = None
