"""CRM114: one process runs serve.crm, and answers a line for each request."""

import subprocess


class Filter:
    def __init__(self, context):
        self.message = context.state / "message"
        self.good, self.spam = (float(context.params[name]) for name in ("good_threshold", "spam_threshold"))
        self.length = int(context.params["decision_length"])
        pipe = subprocess.PIPE
        self.crm = subprocess.Popen(["crm", context.folder / "serve.crm"], stdin=pipe, stdout=pipe, cwd=context.state)
        for name in ("ham", "spam"):
            if not (context.state / f"{name}.css").exists():  # learning nothing makes the file
                self.ask(f"learn {name}", b"")

    def classify(self, mail):
        pr = float(self.ask("classify", mail.raw))  # the logarithm of the odds for ham
        return "ham" if pr > self.good else "spam" if pr < self.spam else "unsure", 0 - pr

    def learn(self, mail, label):
        self.ask("learn spam" if label == "spam" else "learn ham", mail.raw)

    def unlearn(self, mail, label):
        self.ask("unlearn spam" if label == "spam" else "unlearn ham", mail.raw)

    def ask(self, request, text):
        self.message.write_bytes(text[: self.length])
        self.crm.stdin.write(f"{request}\n".encode())
        self.crm.stdin.flush()
        answer = self.crm.stdout.readline()
        if not answer:
            raise RuntimeError(f"crm ended with status {self.crm.wait()}")
        return answer

    def close(self):
        with self.crm:
            self.crm.kill()
