import hashlib


class Filter:
    def __init__(self, context):
        self.rounds = int(context.params["rounds"])

    def classify(self, mail):
        hashlib.pbkdf2_hmac("sha256", mail.raw, b"", self.rounds)
        return "ham", 0.0
