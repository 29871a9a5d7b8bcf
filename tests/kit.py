"""Small worlds and throw-away filters for tests."""

import json
import textwrap

from lxml import etree

# About 600 deliveries a run.
SMALL = ("--set", "servers=2", "--set", "users_per_server=12", "--set", "pretrain=30")


def write_filter(folder, manifest, **files):
    """A package from a manifest and files, whose names have _ for the last dot: filter_py="...". All are executable."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "filter.yaml").write_text(textwrap.dedent(manifest))
    for name, text in files.items():
        path = folder / ".".join(name.rsplit("_", 1))
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        path.chmod(0o755)
    return folder


def python_filter(folder, code, manifest=""):
    """A package named after its folder, whose code defines the class Filter."""
    head = f"name: {folder.name}\ninterface: python\nentry: filter.py:Filter\n"
    return write_filter(folder, head + textwrap.dedent(manifest), filter_py=code)


def constant_filter(folder, label):
    code = f"""
        class Filter:
            def __init__(self, context): pass
            def classify(self, mail): return {label!r}, None
    """
    return python_filter(folder, code)


def result_of(done):
    """The only result that a command printed with --json."""
    (result,) = json.loads(done.stdout)["results"]
    return result


def logs_in(out):
    """The bytes of each log, by its path in the folder."""
    return {str(path.relative_to(out)): path.read_bytes() for path in out.rglob("*.xml")}


def elements(log, tag="message"):
    return [dict(element.attrib) for element in etree.parse(log).iter(tag)]
