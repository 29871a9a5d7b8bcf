"""Your idea goes here. As it stands: naive Bayes on words, with its counts in a small database."""

import math
import os
import re
import sqlite3

WORD = re.compile(rb"[a-z$][a-z0-9$'-]{2,19}")


def words(message):
    return [word.decode() for word in sorted(set(WORD.findall(message[:20_000].lower())))]


class Judge:
    def __init__(self):
        # Each server of each run has its own instance, with an empty folder for its state.
        self.counts = sqlite3.connect(os.path.join(os.environ["ANTILAB_STATE"], "counts.db"))
        self.counts.execute("pragma synchronous = off")
        self.counts.execute("create table if not exists seen (word text primary key, ham int, spam int)")
        self.threshold = float(os.environ["ANTILAB_PARAM_THRESHOLD"])

    def classify(self, message):
        """A label, and a score that is higher for spammier mail."""
        hams, spams = self.seen("")
        score = 0.0
        for ham, spam in map(self.seen, words(message)):
            if ham or spam:
                score += math.log((spam + 0.5) / (spams + 1) * (hams + 1) / (ham + 0.5))
        return "spam" if score > self.threshold else "ham", round(score, 4)

    def learn(self, message, label):
        spam = int(label == "spam")
        with self.counts:
            self.counts.executemany(
                "insert into seen values (:word, 1 - :spam, :spam)"
                " on conflict (word) do update set ham = ham + 1 - :spam, spam = spam + :spam",
                ({"word": word, "spam": spam} for word in ["", *words(message)]),  # "" counts the messages
            )

    def seen(self, word):
        return self.counts.execute("select ham, spam from seen where word = ?", (word,)).fetchone() or (0, 0)
