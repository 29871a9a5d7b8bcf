"""Reads a line of JSON and a message, and answers a line of JSON, until its input ends."""

import json
import sys

from judge import Judge

judge = Judge()
for line in sys.stdin.buffer:
    request = json.loads(line)
    message = sys.stdin.buffer.read(request["size"])
    answer = {}
    if request["op"] == "classify":
        answer["label"], answer["score"] = judge.classify(message)
    elif request["op"] == "learn":
        judge.learn(message, request["label"])
    print(json.dumps(answer), flush=True)
