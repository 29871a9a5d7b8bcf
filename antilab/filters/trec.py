"""The trec interface: the four programs of the TREC spam track's jig, `initialize`, `classify`, `train`, `finalize`.

They keep their state in the folder that they run in, so each instance has its own copy of the package.
"""

import hashlib
import re
import shutil
from dataclasses import replace

from antilab.filters.contract import Adapter, Context, FilterFailure, Mail, Verdict, checked_verdict, two_class
from antilab.filters.keeper import Keeper
from antilab.filters.manifest import Manifest
from antilab.filters.output import find_score
from antilab.filters.process import Command, ending

_MESSAGE = "antilab-message"  # one name for all, so that it gives nothing away
_PAIR = re.compile(rb"(?<!\S)(\w+)=(\S*)")


class Trec(Adapter):
    abilities = frozenset({"learn"})

    def __init__(self, manifest: Manifest, context: Context) -> None:
        home = context.state / "trec"
        shutil.copytree(context.folder, home, symlinks=True, dirs_exist_ok=True)
        context = replace(context, folder=home)
        self._labels = context.labels
        self._message = home / _MESSAGE
        self._classify = Command("./classify", context).with_arguments(str(self._message))
        self._train = Command("./train", context)
        self._told: dict[bytes, tuple[str, str]] = {}  # the class and tfile of each message that it has classified
        context.cleanup.enter_context(Keeper("./initialize", context)).finish()
        if (home / "finalize").exists():
            context.cleanup.callback(Command("./finalize", context).run, b"")

    def classify(self, mail: Mail) -> Verdict:
        self._message.write_bytes(mail.raw)
        status, output = self._classify.run(b"")
        pairs = dict(_PAIR.findall(output))
        if b"class" not in pairs:  # the jig takes no notice of the exit status
            raise FilterFailure(f"{ending(status)} in `./classify`, and wrote {output[:80]!r}, which has no class=")
        label, tfile = (pairs.get(name, b"").decode(errors="replace") for name in (b"class", b"tfile"))
        verdict = checked_verdict(self._labels, label, find_score(pairs.get(b"score", b""), "(.+)"))
        self._told[_digest(mail)] = label, tfile
        return verdict

    def learn(self, mail: Mail, label: str) -> bool:
        """`train` is told what `classify` said, and many filters learn only from their errors. So that comes first."""
        if _digest(mail) not in self._told:
            self.classify(mail)
        prior, tfile = self._told.pop(_digest(mail))
        self._message.write_bytes(mail.raw)
        status, _ = self._train.with_arguments(two_class(label), str(self._message), prior, tfile).run(b"")
        if status:
            raise FilterFailure(f"{ending(status)} in `./train`")
        return True


def _digest(mail: Mail) -> bytes:
    return hashlib.blake2b(mail.raw, digest_size=16).digest()
