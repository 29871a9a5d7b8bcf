"""Driving filter instances directly, in a process of their own as a job has."""

import contextlib
import functools
import os
from pathlib import Path

from antilab.cluster.guard import run_guarded
from antilab.corpus.store import open_corpus
from antilab.filters.contract import Mail
from antilab.filters.instance import Instance
from antilab.filters.package import load_filters
from antilab.filters.rig import open_rig
from tests import kit

# About 250 deliveries a run, so two calls may fail.
TINY = ("--set", "servers=1", "--set", "users_per_server=10", "--set", "pretrain=5")


def with_rig(spec, work, categories=()):
    """What `work(rig)` returns."""
    (chosen,) = load_filters([str(spec)], {})

    def job(scratch):
        with open_rig(chosen, chosen.folder, scratch, 10**6, categories) as rig:
            return work(rig)

    return run_guarded(job)


def verdicts(spec, messages, lessons=(), categories=()):
    def work(rig):
        with Instance(rig, 1) as instance:
            instance.train(iter(lessons))
            assert not instance.training_errors, rig.tally.last_failure
            return [instance.classify(one if isinstance(one, Mail) else mail(one), "") for one in messages]

    return with_rig(spec, work, categories)


def mail(raw, time=1_705_309_200):
    return Mail(raw, time, "ann@sender.test", "bob@site.test", "192.0.2.1", "mail.sender.test")


@functools.cache
def demo(count):
    """Lessons, ham and spam in turn."""
    store = open_corpus(["demo"])
    different = sorted(set(store.sources("group").tolist()))
    ham, spam = ([n for n in different if store.labels[n] == label] for label in ("ham", "spam"))
    numbers = [n for pair in zip(ham, spam, strict=False) for n in pair][:count]
    return [(mail(store.message(n, "clean")), store.labels[n], store.names[n]) for n in numbers]


def tiny_run(antilab, spec, out, *more, **options):
    """The attributes of each message in the log of one small run."""
    antilab("runs", 1, *TINY, "--filter", spec, "--out", out, *more, **options)
    (log,) = Path(out).rglob("*.xml")
    return kit.elements(log)


def running(pid):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, 0)
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False
