"""One filter instance, from an empty state to its end, and the policy for calls that fail.

A failed call is the verdict `error`. A long-lived filter is then started again from nothing and
given its earlier training, so that it does not play on untrained.
"""

import contextlib
import importlib
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from time import perf_counter
from typing import Any, Self

from antilab.errors import AntilabError
from antilab.filters.contract import ERROR, Adapter, Context, FilterFailure, Mail, Params, Verdict
from antilab.filters.feedback import FilterListener, SiteListener, datagram, parse_datagram
from antilab.filters.ports import reserve_port
from antilab.filters.process import Command, ending
from antilab.filters.rig import Rig
from antilab.filters.watchdog import TimedOut
from antilab.settings.base import format_duration

_RESTARTS = 3  # attempts to bring a failed instance back
_SILENCES = 3  # time-outs after which a filter that has never answered is given up
_START_SECONDS = 60  # the least time allowed for starting


class Instance:
    """A context manager. Each call takes `source`, which names the message if the call fails."""

    def __init__(self, rig: Rig, seed: int, variables: Mapping[str, str] | None = None) -> None:
        self.training_errors = 0  # failed learning and lost datagrams
        self.declined = 0
        self._rig = rig
        self._manifest = rig.filter.manifest
        self._watchdog, self._tally = rig.watchdog, rig.tally
        self._variables = {"ANTILAB_SEED": str(seed), "ANTILAB_PEERS": "", **(variables or {})}
        self._lifetime = contextlib.ExitStack()  # outlasts restarts
        self._running = contextlib.ExitStack()
        self._training: list[tuple[str, tuple[Any, ...]]] = []
        self._answered = False
        self._silences = 0

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as undo:
            undo.push(self)
            feedback = self._manifest.feedback
            if feedback and feedback.port:
                self._variables["ANTILAB_FEEDBACK_PORT"] = str(feedback.port)
            for name in {"ANTILAB_PORT", "ANTILAB_FEEDBACK_PORT"} - self._variables.keys():
                self._variables[name] = str(self._lifetime.enter_context(reserve_port()))
            if not feedback:
                self._site = SiteListener(int(self._variables["ANTILAB_FEEDBACK_PORT"]), self._lifetime)
            elif not feedback.ack:
                self._tally.inexact.add("unacknowledged feedback")
            try:
                self._start()
            except FilterFailure as failure:
                raise AntilabError(self._rig.describe(f"could not start: it {failure}", "")) from None
            undo.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lifetime:
            self._stop()

    @property
    def abilities(self) -> frozenset[str]:
        return self._adapter.abilities

    def classify(self, mail: Mail, source: str) -> Verdict:
        try:
            verdict: Verdict = self._timed(self._adapter.classify, mail)
        except FilterFailure as failure:
            self._fail(failure, source)
            return ERROR
        self._answered = True
        return verdict

    def train(self, lessons: Iterable[tuple[Mail, str, str]]) -> None:
        """Learn many messages, each given as (mail, label, source)."""
        if "learn" in self.abilities:
            for mail, label, source in lessons:
                self.learn(mail, label, source)

    def learn(self, mail: Mail, label: str, source: str) -> bool:
        """False if the call failed. A filter that cannot learn is not called."""
        return "learn" not in self._adapter.abilities or self._teach("learn", (mail, label), source)

    def unlearn(self, mail: Mail, label: str, source: str) -> bool:
        return self._teach("unlearn", (mail, label), source)

    def outbound(self, mail: Mail, source: str) -> bool:
        return self._teach("outbound", (mail,), source)

    def hears(self, label: str) -> bool:
        """Whether feedback with this label is sent at all."""
        feedback = self._manifest.feedback
        return label == "spam" or feedback is None or feedback.not_spam

    def feedback(self, mail: Mail, message_id: str, label: str, source: str) -> bool:
        """Send a user's report or rescue as a datagram, and wait until it has been dealt with."""
        sent = datagram(message_id, mail.recipient, label)
        if self._manifest.feedback:
            return self._teach("hear", (mail, sent), source)
        heard_id, recipient, heard_label = parse_datagram(self._site.carry(sent))
        assert (heard_id, recipient) == (message_id, mail.recipient)
        return self.learn(mail, heard_label, source)

    def _teach(self, operation: str, arguments: tuple[Any, ...], source: str) -> bool:
        try:
            self.declined += not self._apply(operation, arguments)
        except FilterFailure as failure:
            self.training_errors += 1
            self._fail(failure, source)
            return False
        self._answered = True
        if self._long_lived:
            self._training.append((operation, arguments))
        return True

    def _apply(self, operation: str, arguments: tuple[Any, ...]) -> Any:
        if operation == "hear":
            return self._timed(self._listener.send, arguments[1])
        return self._timed(getattr(self._adapter, operation), *arguments)

    def _timed(self, call: Callable[..., Any], *arguments: Any) -> Any:
        watchdog = self._watchdog
        watchdog.began = began = perf_counter()
        try:
            result = call(*arguments)
            if self._processes:
                self._check_alive()
            watchdog.began = 0.0
            return result
        except TimedOut:
            watchdog.began = 0.0
            self._tally.inexact.add("a time-out")
            self._silences += 1
            raise FilterFailure(f"gave no answer in {format_duration(round(watchdog.timeout * 1000))}") from None
        finally:
            watchdog.began = 0.0
            self._tally.seconds += perf_counter() - began

    def _check_alive(self) -> None:
        """A client whose daemon has died may well say "ham". A clean exit is a daemon going into the background."""
        for command, process in self._processes:
            if status := process.poll():
                raise FilterFailure(f"{ending(status)} in `{command}`")

    def _fail(self, failure: FilterFailure, source: str) -> None:
        self._tally.failures += 1
        self._tally.last_failure = self._rig.describe(str(failure), source)
        self._tally.check()
        if self._silences >= _SILENCES and not self._answered:
            raise AntilabError(f"The filter has never answered, so the test stops.\n{self._tally.last_failure}")
        if self._long_lived and not failure.harmless:
            self._restart()

    def _restart(self) -> None:
        for _ in range(_RESTARTS):
            try:
                self._stop()
                self._start()
                for operation, arguments in self._training:
                    if operation == "hear":  # a datagram only names a message that the filter has seen
                        self._timed(self._adapter.classify, arguments[0])
                    self._apply(operation, arguments)
                return
            except FilterFailure as failure:
                problem = f"could not be started and trained again after a failure: it {failure}"
        raise AntilabError(self._rig.describe(problem, ""))

    def _start(self) -> None:
        rig = self._rig
        state = Path(tempfile.mkdtemp(dir=rig.scratch, prefix="state-"))
        self._running.callback(shutil.rmtree, state, ignore_errors=True)
        params = {f"ANTILAB_PARAM_{name.upper()}": value for name, value in rig.filter.params.items()}
        variables = {**self._variables, **params, "ANTILAB_STATE": str(state)}
        self._processes: list[tuple[str, subprocess.Popen[bytes]]] = []
        context = Context(variables, Params(rig.filter.params), rig.labels, rig.folder, rig.stderr, self._running)
        usual = self._watchdog.timeout
        self._watchdog.timeout = max(usual, _START_SECONDS)
        try:
            self._timed(self._launch, context)
        finally:
            self._watchdog.timeout = usual

    def _launch(self, context: Context) -> None:
        manifest = self._manifest
        if manifest.reset and (status := Command(manifest.reset, context).launch().wait()):
            raise FilterFailure(f"{ending(status)} in `{manifest.reset}`")
        for command in filter(None, (manifest.start, manifest.feedback.command if manifest.feedback else None)):
            self._processes.append((command, Command(command, context).launch()))
        module = importlib.import_module(f"antilab.filters.{manifest.interface}")
        self._adapter: Adapter = getattr(module, manifest.interface.capitalize())(manifest, context)
        self._long_lived = self._adapter.long_lived or bool(self._processes)
        if manifest.feedback:
            self._listener = FilterListener(context.feedback_port, manifest.feedback, self._check_alive)

    def _stop(self) -> None:
        self._processes = []
        with contextlib.suppress(FilterFailure):
            self._timed(self._running.close)
