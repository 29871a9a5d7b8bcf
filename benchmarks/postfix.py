"""The two mail servers side by side, and the Postfix one beside AntispamLab's stack. Needs root."""

import tempfile
from pathlib import Path

from benchmarks import antispamlab
from benchmarks.measure import antilab, figure, real_corpus

NULL = Path(__file__).parent / "filters" / "null-python"
POSTFIX = ("--set", "mail_server=postfix")
# Nobody reports, and users read only to reply and at the end. That much IMAP is still counted against antilab.
LITTLE_READING = ("sessions_per_day", "report_probability", "rescue_probability", "mistake_probability")

LOGIC = """\
import re, sys
def is_spam(message):
    return len(re.findall(rb"free|click|remove|offer", message.lower())) > 3
"""
PIPE = """\
message = sys.stdin.buffer.read()
sys.stdout.buffer.write((b"X-Spam-Status: Yes\\n" if is_spam(message) else b"X-Spam-Status: No\\n") + message)
"""
STREAM = """\
import json
for line in sys.stdin.buffer:
    spam = is_spam(sys.stdin.buffer.read(json.loads(line)["size"]))
    print(json.dumps({"label": "spam" if spam else "ham"}), flush=True)
"""


def run(chosen, *options):
    """The cost of one whole command, and its deliveries."""
    with tempfile.TemporaryDirectory() as out:
        cost, _ = antilab("runs", 1, "--filter", chosen, "--corpus", real_corpus(), *options, "--out", out)
        return cost, sum(log.read_bytes().count(b"<message ") for log in Path(out).rglob("*.xml"))


def main():
    mails = antispamlab.run_mail(1000)  # this also packs the corpus
    real, real_count = run(NULL, *POSTFIX)
    builtin, count = run(NULL, "--set", "corpus.reuse=true", "--set", "servers=40", "--set", "duration=4w")
    figure("built-in server, null filter: CPU µs a delivery", 1e6 * builtin.cpu / count, detail=f"{count:,} deliveries")
    figure("Postfix and Dovecot, null filter: CPU µs a delivery", 1e6 * real.cpu / real_count, detail=f"{real_count:,}")
    figure("built-in server: times cheaper", real.cpu / real_count / (builtin.cpu / count), at_least=100)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)  # procmail runs as nobody
        (folder / "pipe.py").write_text(LOGIC + PIPE)
        (folder / "stream.py").write_text(LOGIC + STREAM)
        (folder / "filter.yaml").write_text("name: words\ninterface: stream\ncommand: /usr/bin/python3 stream.py\n")
        old = len(mails) / antispamlab.deliver(mails, f"/usr/bin/python3 {folder}/pipe.py").wall
        options = (*POSTFIX, *(f"--set=users.{setting}=0" for setting in LITTLE_READING))
        cost, count = run(folder, *options)
        short, few = run(folder, *options, "--set=duration=1h")
    new = (count - few) / (cost.wall - short.wall)  # start-up aside, as for the baseline
    whole = f"with start-up: {count / cost.wall:.0f}"
    figure("Postfix, procmail, Python pipe filter: deliveries a second", old)
    figure("Postfix, milter, the same filter as a stream: deliveries a second", new, detail=whole)
    figure("Postfix server: times faster", new / old, at_least=2)


if __name__ == "__main__":
    main()
