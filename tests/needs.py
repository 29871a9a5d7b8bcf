"""What tests need from outside the project. A missing thing skips the test; in CI a skip fails."""

import os
import shutil
from pathlib import Path

import pytest


def program(name, package):
    """The path of a system program."""
    path = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"]))
    if not path:
        pytest.skip(f"needs {name}, from the Debian package {package}")
    return path


def root():
    if os.geteuid() != 0:
        pytest.skip("needs root")


def data(name):
    """A file of public test data, such as corpora/spamassassin.tar.xz."""
    path = Path(os.environ.get("ANTILAB_TEST_DATA", "")) / name
    if not path.exists():
        pytest.skip(f"needs {name} in the folder that ANTILAB_TEST_DATA names")
    return path.resolve()
