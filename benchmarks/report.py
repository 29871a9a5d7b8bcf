"""A report over a million deliveries, beside a bare lxml pass; and what pairing gains for two variants of a filter."""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import antilab, figure, measured, real_corpus

BARE = """
import pathlib, sys
from lxml import etree
for log in pathlib.Path(sys.argv[1]).rglob("*.xml"):
    for _, element in etree.iterparse(log, tag="message"):
        element.get("truth"), element.get("verdict")
        element.clear()
"""
# The peak memory of one command, in kB.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
# It costs nothing, and has scores and errors of both kinds, so that the report has all its parts.
CHANCE = """
import zlib

class Filter:
    def __init__(self, context): pass
    def classify(self, mail):
        score = round(zlib.crc32(mail.raw[-200:]) / 2**32, 6)
        return "spam" if score > 0.98 else "ham", score
"""
SHAPES = {
    "400 small logs": (400,),
    "4 large logs": (4, "--set", "servers=100", "--set", "users_per_server=100", "--set", "corpus.reuse=true"),
}


def cost_of_a_report(work):
    package = work / "chance"
    package.mkdir()
    (package / "filter.yaml").write_text("name: chance\ninterface: python\nentry: filter.py:Filter\n")
    (package / "filter.py").write_text(CHANCE)
    for shape, arguments in SHAPES.items():
        out = work / shape
        _, test = antilab("runs", *arguments, "--filter", package, "--out", out, "--json")
        detail = f"{test['results'][0]['deliveries']:,} deliveries"
        with measured() as bare:
            subprocess.run([sys.executable, "-c", BARE, out], check=True)
        page = out / "report.html"
        command = [sys.executable, "-c", PEAK, sys.executable, "-m", "antilab", "report", out, "--html", page]
        with measured() as whole:
            peak = int(subprocess.run(command, check=True, capture_output=True).stdout)
        times = f"{detail}; {whole.wall:.1f} s and {bare.wall:.1f} s"
        figure(f"{shape}: report --html over a bare lxml pass", whole.wall / bare.wall, at_most=3, detail=times)
        figure(f"{shape}: peak memory, MB", peak / 1000, at_most=500)
        figure(f"{shape}: size of the page, MB", page.stat().st_size / 1e6, at_most=3)


def gain_of_pairing(work):
    """The same two variants, on the same seeds and on different ones."""
    test = "runs", 20, "--corpus", real_corpus(), "--filter"
    antilab(*test, "example", "--out", work / "first")
    widths = []
    for seed in 1, 21:
        antilab(*test, "example:threshold=0.8", "--seed", seed, "--out", work / f"second-{seed}")
        (found,) = antilab("compare", work / "first", work / f"second-{seed}", "--json")[1]["comparisons"]
        widths.append({rate: found[rate]["high"] - found[rate]["low"] for rate in ("tp_rate", "fp_rate")})
    for rate, paired in widths[0].items():
        figure(f"{rate}: width of the unpaired interval over the paired one", widths[1][rate] / paired)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        cost_of_a_report(Path(folder))
        gain_of_pairing(Path(folder))
