import json
import sys

for line in sys.stdin.buffer:
    sys.stdin.buffer.read(json.loads(line)["size"])
    sys.stdout.buffer.write(b'{"label": "ham", "score": 0.0}\n')
    sys.stdout.buffer.flush()
