"""Takes the place of the skeletons' judge.py: each call reads the message once, and then works for a fixed time."""

import hashlib
import os


class Judge:
    def __init__(self):
        self.rounds = int(os.environ["ANTILAB_PARAM_THRESHOLD"])  # the skeletons' one param

    def classify(self, message):
        score = hashlib.pbkdf2_hmac("sha256", message, b"", self.rounds)[0]
        return "spam" if score > 127 else "ham", score

    def learn(self, message, label):
        self.classify(message)
