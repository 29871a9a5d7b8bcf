"""A filter that uses social ties. A logistic regression reads the text, and trust in the sender lowers its score."""

import math
import re
from collections import defaultdict

TOKEN = re.compile(rb"[a-z]{3,15}")
RATE = 4  # of learning


def tokens(mail):
    """Of the body alone, so that all it knows of a sender is the tie."""
    return dict.fromkeys(TOKEN.findall(mail.raw.partition(b"\n\n")[2][:10_000].lower()))


class Filter:
    def __init__(self, context):
        self.threshold, self.trust = float(context.params["threshold"]), float(context.params["trust"])
        self.weights = {}
        self.writers = defaultdict(set)  # for each address, the users who have written to it

    def outbound(self, mail):
        """Called for each message that one of this server's users sends."""
        self.writers[mail.recipient].add(mail.sender)

    def classify(self, mail):
        score = self.odds(tokens(mail))
        if writers := self.writers.get(mail.sender):
            score -= self.trust if mail.recipient in writers else self.trust / 2
        return "spam" if score > self.threshold else "ham", round(score, 4)

    def learn(self, mail, label):
        found = tokens(mail)
        error = (label == "spam") - (1 + math.tanh(self.odds(found) / 2)) / 2
        step = round(RATE * error / math.sqrt(len(found) or 1), 6)
        for token in found:
            self.weights[token] = self.weights.get(token, 0) + step

    def odds(self, found):
        return math.fsum(self.weights.get(token, 0) for token in found) / math.sqrt(len(found) or 1)
