import contextlib

import pytest

from antilab import api

SMALL = {"servers": 2, "users_per_server": 12, "pretrain": 30}


@pytest.fixture(scope="session")
def two_variants(tmp_path_factory):
    """The --out folder of a small test."""
    out = tmp_path_factory.mktemp("report") / "out"
    with contextlib.chdir(out.parent):
        api.runs(4, filter=["example", "example:threshold=0.4"], set=SMALL, out=out)
    return out
