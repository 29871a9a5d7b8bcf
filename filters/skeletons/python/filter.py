"""Runs inside antilab's own process. `mail` also has time, sender, recipient, client_ip and helo."""

from judge import Judge


class Filter:
    def __init__(self, context):
        self.judge = Judge()

    def classify(self, mail):
        return self.judge.classify(mail.raw)

    def learn(self, mail, label):
        self.judge.learn(mail.raw, label)
