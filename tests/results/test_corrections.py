import contextlib
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from antilab import api
from antilab.errors import InputError
from antilab.results.corrections import Corrections
from tests.results.made import cells, many, write_log

ODD = "in box/Re, café; 1"


@pytest.fixture
def rescored(tmp_path):
    log = write_log(tmp_path / "out", cells(fp=3, tn=7) + many(1, "ham", "spam", source=ODD))
    before = log.read_bytes()

    def rescore(content):
        (tmp_path / "labels").write_bytes(content if isinstance(content, bytes) else content.encode())
        report = api.report(tmp_path / "out", labels=tmp_path / "labels")
        assert log.read_bytes() == before
        return report

    return rescore


@pytest.mark.parametrize(
    "text",
    [
        f"spam m0\ngrey {ODD}\n",
        f"\ufeff# checked\r\n\r\n  SPAM\tm0  \r\nGray   {ODD}",
        f"spam m0\rgrey {ODD}\r",
        f"m0 spam\n{ODD} grey\nm0 spam\n",
        f'm0,spam\n"{ODD}",grey\n',
        f"m0\tspam\n{ODD}\tgrey\n",
        f'Source;Note;Label\nm0;;Spam\n"{ODD}";a newsletter;grey\nm1;is right;\n;;\n',
        f'sep=;\nChecked in May;\n;\nsource;label\nm0;spam\n"{ODD}";grey\n',
        unicodedata.normalize("NFD", f"spam m0\ngrey {ODD}\n"),
        f'label, source\nspam, m0\ngrey, "{ODD}"\n',
    ],
)
def test_labels_as_people_write_them(rescored, text):
    report = rescored(text)
    (result,) = report.results
    assert (result.counts.tp, result.counts.fp, result.counts.tn, result.detail.grey.flagged) == (1, 2, 7, 1)
    assert [one.source for one in result.detail.impact.worst] == ["m1", "m2"]
    assert "change the truth of 2 of the sources" in report.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no labels"),
        ("spam m0\nm1\n", "line 2: write a label and a source"),
        ("spam m0\nspma m1\n", 'line 2: "spma" is no label of this test. The nearest is spam'),
        ("spam m0\nham m0\n", "line 2: m0 is ham here, but spam on line 1"),
        ("spam elsewhere/1\n", 'line 1: the logs have no source "elsewhere/1"'),
        ("spam m0\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_slip_is_refused_with_its_line(rescored, content, message):
    with pytest.raises(InputError, match=message):
        rescored(content)


def test_sources_that_this_test_did_not_use_are_told_of(rescored):
    assert "do not have 1 of its sources, the first on line 2" in rescored("spam m0\nspam m99\n").notes[0]


@given(st.lists(st.sampled_from(["spam", "source", "label", "x", *' \t\r\n,;"#\0\x0c\xa0'])).map("".join))
def test_no_text_gives_a_traceback(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzzed-labels"
    path.write_bytes(text.encode())
    with contextlib.suppress(InputError):
        corrections = Corrections(path)
        assert corrections.apply(["never named"], ["ham"]) == ["ham"]
        corrections.check()
