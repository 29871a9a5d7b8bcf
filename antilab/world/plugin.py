"""A researcher's own model of spammers: one Python file, which `spam.model` names.

It defines `campaign`, `obfuscate` or both; docs/network.md has the contract. The file travels to
the machines as text. Each call gets a generator of its own, so the mail depends only on the seed.
"""

import hashlib
import itertools
import sys
import traceback
import types
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from antilab.errors import InputError
from antilab.mail import headers, mime
from antilab.settings.schema import Settings
from antilab.world.chance import Ints, tokens
from antilab.world.size import MOST_EVENTS

_MOST_TEXT = 16 * 2**20
_WIDE_CHARSETS = (b"utf-16", b"utf-32")


@dataclass(frozen=True)
class ModelFile:
    name: str
    code: bytes

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.code).hexdigest()[:32]


class Copy(NamedTuple):
    time: float  # seconds from the start
    user: int  # the recipient; users are numbered server by server
    sender: int  # the copies of a campaign with one number come from one name and one bot


class Model:
    def __init__(self, file: ModelFile) -> None:
        self._name = file.name
        module = sys.modules["antilab_model"] = types.ModuleType("antilab_model")
        self.call(lambda: exec(compile(file.code, file.name, "exec", dont_inherit=True), module.__dict__))
        self.campaign: Callable[..., Any] | None = getattr(module, "campaign", None)
        self.obfuscate: Callable[..., Any] | None = getattr(module, "obfuscate", None)
        if not self.campaign and not self.obfuscate:
            raise self.fault("defines neither campaign(copies, settings, random) nor obfuscate(text, html, random)")

    def call(self, function: Callable[[], Any]) -> Any:
        try:
            return function()
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            lines = [
                frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == self._name
            ]
            where = f" at line {lines[-1]}" if lines else ""
            raise self.fault(f"raised {type(error).__name__}{where}: {error!s:.300}") from None

    def repeatable(self, function: Callable[[], Any], what: str) -> Any:
        """A model that keeps state, or draws elsewhere, would give each filter other mail under one digest."""
        result = self.call(function)
        if self.call(function) != result:
            raise self.fault(f"gave two answers to one call of {what}. Keep no state, and draw only from `random`")
        return result

    def fault(self, problem: str) -> InputError:
        return InputError(f"The spam model {self._name} {problem}.")

    def replan(
        self, random: Generator, settings: Settings, sizes: Ints, time: Ints, user: Ints, sender: Ints
    ) -> tuple[Ints, Ints, Ints, Ints]:
        """Pass each campaign through `campaign`. In and out: their sizes, and three columns of their copies."""
        planned = map(Copy, (time / 1000).tolist(), user.tolist(), sender.tolist())
        room, new_sizes = MOST_EVENTS, []
        rows: list[tuple[int, int, int]] = []
        for size, token in zip(sizes.tolist(), tokens(random, len(sizes)).tolist(), strict=True):
            copies = self._campaign(sorted(itertools.islice(planned, size)), settings, token, room)
            new_sizes.append(len(copies))
            rows += copies
            room -= len(copies)
        time, user, sender = np.array(rows, np.int64).reshape(-1, 3).T.copy()
        return np.array(new_sizes, np.int64), time, user, sender

    def _campaign(self, copies: list[Copy], settings: Settings, token: int, room: int) -> list[tuple[int, int, int]]:
        users = settings.servers * settings.users_per_server

        def ask() -> list[tuple[int, int, int]]:
            assert self.campaign
            answer = self.campaign(copies.copy(), settings, Random(token))
            if answer is None:
                raise self.fault("returned nothing from campaign. Return the copies to send")
            senders: dict[Any, int] = {}
            rows = []
            for count, (time, user, sender) in enumerate(answer):
                if count >= room:
                    raise self.fault(f"sends over {MOST_EVENTS:,} copies in a run, which is the limit")
                if user != int(user) or not 0 <= user < users:
                    raise self.fault(f"sends a copy to user {user!r}, but the users are numbered 0 to {users - 1}")
                if 0 <= (moment := round(time * 1000)) < settings.duration:
                    rows.append((moment, int(user), senders.setdefault(sender, len(senders))))
            return rows

        rows: list[tuple[int, int, int]] = self.repeatable(ask, "campaign")
        return rows


class OwnObfuscator:
    """Like `Obfuscator`, but the model writes each text. The MIME structure and the encodings stay."""

    def __init__(self, model: Model, mime_fields: bytes, body: bytes) -> None:
        self._model, self._body = model, body
        self._texts = [
            (part, text)
            for part in mime.text_parts(headers.split(mime_fields)[0], body)
            if not part.charset.startswith(_WIDE_CHARSETS)
            and (text := mime.decode(body[part.start : part.end], part.encoding)) is not None
        ]
        model.repeatable(lambda: self._copy(0), "obfuscate")

    def copy(self, token: int) -> bytes:
        body: bytes = self._model.call(lambda: self._copy(token))
        return body

    def _copy(self, token: int) -> bytes:
        assert self._model.obfuscate
        random, pieces, done = Random(token), [], 0
        for part, text in self._texts:
            changed = self._model.obfuscate(text, part.html, random)
            if not isinstance(changed, bytes | bytearray):
                raise self._model.fault(f"returned {type(changed).__name__} from obfuscate, not bytes")
            if len(changed) > len(text) + _MOST_TEXT:
                raise self._model.fault(f"adds over {_MOST_TEXT >> 20} MiB to a text, which is the limit")
            pieces += [self._body[done : part.start], mime.encode(bytes(changed), part.encoding)]
            done = part.end
        return headers.regular(b"".join([*pieces, self._body[done:]]))
