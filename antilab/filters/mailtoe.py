"""The mailtoe interface: a wrapper script for the test suites of dbacl's mailtoe, mailfoot and mailcross.

Its `learn` adds to a category with some filters, and replaces the category with others, dbacl among
them. `foot` adds one message with all of them, so that is how a wrapper is taught. One that has no
`foot` is cleaned, and given each category's whole mailbox again.
"""

import os
from dataclasses import replace

from antilab.errors import InputError
from antilab.filters.contract import Adapter, Context, FilterFailure, Mail, Verdict, checked_verdict
from antilab.filters.manifest import Manifest
from antilab.filters.process import Command, ending
from antilab.mail import mbox


class Mailtoe(Adapter):
    long_lived = False

    def __init__(self, manifest: Manifest, context: Context) -> None:
        assert manifest.command
        self._name = manifest.name
        self._told = manifest.self_training
        self.abilities = frozenset({"self_training" if self._told else "learn"})
        self._labels = context.labels
        self._folder, temporary = context.state / "categories", context.state / "tmp"
        for folder in (self._folder, temporary):
            folder.mkdir()
        # Wrappers for two-class filters know only spam and notspam.
        names = {label: label.replace("/", "_") for label in sorted(context.labels - {"unsure"})}
        names["ham"] = "notspam" if len(names) == 2 else "ham"
        self._paths = {label: str(self._folder / name) for label, name in names.items()}
        self._label_of = {"notspam": "ham", **{name: label for label, name in names.items()}}
        environment = {**context.environment, "TEMPDIR": str(temporary), "HOME": str(temporary)}
        self._wrapper = Command(manifest.command, replace(context, environment=environment))
        self._taught: dict[str, list[bytes]] = {}  # the messages are kept only for a wrapper without `foot`
        self._has_foot = True
        self._stale = False
        if not self._told:
            self._run(b"", "clean", str(self._folder))

    def classify(self, mail: Mail) -> Verdict:
        if self._told:
            raise InputError(f"{self._name} trains itself, so only `antilab replay toe` and `foot` can test it.")
        if not self._taught:
            return Verdict("unsure")
        if self._stale:
            self._run(b"", "clean", str(self._folder))
            for label, messages in self._taught.items():
                self._run(b"".join(map(mbox.encode, messages)), "learn", self._paths[label])
            self._stale = False
        return self._verdict(self._run(mbox.encode(mail.raw), "filter", *self._known()))

    def classify_told(self, mail: Mail, truth: str, protocol: str) -> Verdict:
        # Ham is always a label, but among other categories it is listed only once it has been met.
        listed = self._paths.keys() - ({"ham"} - {truth, *self._taught} if len(self._paths) > 2 else set())
        words = (self._paths[truth], *(self._paths[label] for label in sorted(listed)))
        verdict = self._verdict(self._run(mbox.encode(mail.raw), *(words if self._told else (protocol, *words))), truth)
        self._taught.setdefault(truth, [])
        return verdict

    def learn(self, mail: Mail, label: str) -> bool:
        first = not self._taught
        messages = self._taught.setdefault(label, [])
        if self._has_foot:
            output = self._run(mbox.encode(mail.raw), "foot", self._paths[label], *self._known())
            self._has_foot = not first or any(self._folder.iterdir()) or self._read(output) in self._labels
        if not self._has_foot:
            messages.append(mail.raw)
            self._stale = True
        return True

    def _known(self) -> list[str]:
        """Wrappers fail on a category that has no file yet."""
        return [path for label, path in self._paths.items() if label in self._taught]

    def _read(self, output: bytes) -> str:
        name = os.path.basename(output.decode(errors="replace").strip())
        return self._label_of.get(name, name)

    def _verdict(self, output: bytes, new: str | None = None) -> Verdict:
        """Silence is an error, except from a filter that has not yet met the categories to choose between."""
        if not output.strip() and (len(self._taught) < 2 or (new and new not in self._taught)):
            return Verdict("unsure")
        return checked_verdict(self._labels, self._read(output))

    def _run(self, message: bytes, *words: str) -> bytes:
        status, output = self._wrapper.with_arguments(*words).run(message)
        if status < 0 or status in (126, 127):  # otherwise a wrapper's status means nothing
            raise FilterFailure(ending(status))
        return output
