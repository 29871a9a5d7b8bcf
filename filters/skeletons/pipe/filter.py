"""Tags the message on its standard input. Given a label, it learns the message instead."""

import sys

from judge import Judge

message = sys.stdin.buffer.read()
if sys.argv[1:]:
    Judge().learn(message, sys.argv[1])
else:
    label, score = Judge().classify(message)
    sys.stdout.buffer.write(f"X-Spam-Status: {'Yes' if label == 'spam' else 'No'}, score={score}\n".encode() + message)
