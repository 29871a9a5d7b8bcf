"""Pyzor's own client library, behind the stream interface. It is given the private server on every call."""

import email
import hashlib
import json
import os
import sys

from pyzor.account import Account
from pyzor.client import Client
from pyzor.digest import DataDigester

EMPTY = hashlib.sha1().hexdigest()  # the digest of every message without a long enough line, ham or spam
REPORTS = int(os.environ["ANTILAB_PARAM_REPORT_THRESHOLD"])
RESCUES = int(os.environ["ANTILAB_PARAM_WHITELIST_THRESHOLD"])

host, _, port = os.environ["ANTILAB_SERVICE"].rpartition(":")
server = host.strip("[]"), int(port)
client = Client({server: Account("antilab", None, os.environ["ANTILAB_SECRET"])}, timeout=20)


def answer(request, message):
    digest = DataDigester(email.message_from_bytes(message)).value
    if request["op"] == "learn":
        if digest == EMPTY:
            return {"declined": True}
        ask(client.report if request["label"] == "spam" else client.whitelist, digest)
        return {}
    counts = ask(client.check, digest)
    reports = 0 if int(counts["WL-Count"]) > RESCUES else int(counts["Count"])
    return {"label": "spam" if reports > REPORTS else "ham", "score": reports}


def ask(operation, digest):
    response = operation(digest, server)
    if not response.is_ok():
        raise RuntimeError(f"pyzord answered {response['Code']} {response['Diag']}")
    return response


for line in sys.stdin.buffer:
    request = json.loads(line)
    try:
        reply = answer(request, sys.stdin.buffer.read(request["size"]))
    except Exception as error:  # dying would have this instance trained again, and its reports counted twice
        reply = {"error": f"{type(error).__name__}: {error}"}
    print(json.dumps(reply), flush=True)
