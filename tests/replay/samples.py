"""Small corpora, and filters that show what a replay does to them."""

import json

from tests.kit import elements, python_filter


def message(label, number, body=None):
    body = body or f"{label}word {label}{number % 3} common number{label}{number}"
    return f"Message-ID: <{number}.{label}@mail.test>\nSubject: {label}/{number}\n\n{body}\n"


def write_corpus(folder, copies=1, **sizes):
    """With `copies`, so many messages in a row have one body."""
    for label, size in sizes.items():
        (folder / label).mkdir(parents=True)
        for number in range(size):
            body = f"{label} body {number // copies}" if copies > 1 else None
            (folder / label / str(number)).write_text(message(label, number, body))
    return folder


def spy(folder, answer="'unsure'"):
    """Answers by an expression in `subject`, and writes each call to a file that `calls` reads."""
    code = f"""
        import json

        class Filter:
            def __init__(self, context):
                self.file = open({str(folder.with_suffix(".calls"))!r}, "a", buffering=1)
                self.note("start", None)

            def note(self, call, mail, label=None):
                subject = mail and mail.raw.split(b"Subject: ")[1].split()[0].decode()
                print(json.dumps([call, subject, label, mail and [mail.raw.decode(), *mail[1:]]]), file=self.file)
                return subject

            def classify(self, mail):
                subject = self.note("classify", mail)
                return {answer}, None

            def learn(self, mail, label):
                self.note("learn", mail, label)
    """
    return python_filter(folder, code)


def calls(folder):
    """Each is [call, subject, label, [text, time, the rest of the envelope]]. Use --jobs 1."""
    return [json.loads(line) for line in folder.with_suffix(".calls").read_text().splitlines()]


def memoriser(folder, unlearn="self.known[body(mail)].remove(label)"):
    """Knows the label of each body that it has learned, and calls all else ham."""
    code = f"""
        import collections

        def body(mail):
            return mail.raw.partition(b"\\n\\n")[2]

        class Filter:
            def __init__(self, context): self.known = collections.defaultdict(list)
            def classify(self, mail): return (self.known[body(mail)] or ["ham"])[-1], None
            def learn(self, mail, label): self.known[body(mail)].append(label)
            def unlearn(self, mail, label): {unlearn}
    """
    return python_filter(folder, code)


def logged(out, tag="message"):
    """The elements of the only log."""
    (log,) = out.rglob("*.xml")
    return elements(log, tag)
