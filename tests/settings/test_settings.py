from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from antilab.api.options import settings_of
from antilab.api.project import MACHINES_FILE
from antilab.errors import InputError
from antilab.settings import reference
from antilab.settings.base import format_duration, parse_duration
from antilab.settings.schema import Settings

ROOT = Path(__file__).parents[2]
CLEAN = "servers: 3\nduration: 36h\ntime_scale: max\nusers:\n  report_probability: 0.001\ncorpus:\n  reuse: true\n"


@pytest.fixture
def read(tmp_path):
    def read(text, *changes):
        (tmp_path / "s.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return settings_of({"config": tmp_path / "s.yaml", "set": changes})

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "  \t\n\n"),
        CLEAN.upper(),
        CLEAN.rstrip(),
        CLEAN.replace("36h", "1.5 d").replace("0.001", "1e-3").replace("true", "yes"),
        "---\n" + CLEAN + "spam:\n  # share: 0.1\nparams:\n",
    ],
)
def test_a_file_as_people_save_it_means_the_same(read, text):
    settings = read(text)
    assert settings == read(CLEAN)
    assert (settings.servers, settings.duration, settings.users.report_probability) == (3, 129_600_000, 0.001)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("servers: 2\nspamers: 3\n", "line 2: unknown key spamers. The nearest is spammers"),
        ("report_probability: 1\n", "The nearest is users.report_probability"),
        ("users.contacts: 5\n", "line 1: unknown key users.contacts. In a file"),
        ("servers: 2\n\nServers: 3\n", r"line 3: servers is given twice \(first at .*line 1"),
        ("users:\n  report_probability: 0,4\n", "line 2: users.report_probability is '0,4', but .*decimal point"),
        ("users: {report_probability: 0,4}\n", "line 1: a decimal comma"),
        ("users:\n  report_probability: 40\n", "line 2: users.report_probability is '40', .*write 40% as 0.4"),
        ("users:\n\treport_probability: 1\n", "line 2: a tab"),
        ("duration: 12:30\n", "line 1: duration is '12:30', but a duration is a number and a unit"),
        ("servers: 2\nspammers:\xa03\nduration: 1d\n", "line 2: a no-break space"),
        ("users:\n\xa0\xa0contacts: 5\n", "line 2: a no-break space"),
        ("duration: 3600\n", "a number and a unit"),
        ("time_scale: 0\n", "max or a number above 0"),
        ("time_scale: .nan\n", "max or a number above 0"),
        ("servers: 2.5\n", "line 1: servers is '2.5'"),
        ("servers:\n", "line 1: servers is empty"),
        ("servers=4\n", "key: value"),
        ("users: 100\n", "line 1: users is '100', but it should hold keys and values"),
        ("# café\n".encode("latin-1"), "line 1: .*UTF-8"),
        ("a: &a [*a]\n", "too many values"),
        ("a: " + "[" * 100_000, "nest"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_set_overrides_the_file_and_keeps_params_as_typed(read):
    settings = read(CLEAN, "users={contacts: 5}", "Servers=9", "params.code=007", "params.on=no")
    assert (settings.servers, settings.users.contacts, settings.users.report_probability) == (9, 5, 0.001)
    assert settings.params == {"code": "007", "on": "no"}
    with pytest.raises(InputError, match=r"--set server=1: unknown key server\. The nearest is servers"):
        read(CLEAN, "server=1")


@given(
    st.lists(st.sampled_from([*"\n\t :-[]{},&*!|>?#'\"", "a", "servers", "users", "params", "1", "  "])).map("".join)
)
def test_any_text_is_read_or_refused_clearly(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.yaml"
    path.write_text(text)
    for options in ({"config": path}, {"config": "/dev/null", "set": [f"users={text}", text]}):
        try:
            outcome = settings_of(options)
        except InputError as error:
            outcome = str(error)
        assert isinstance(outcome, Settings) or "any.yaml" in outcome or "--set" in outcome


@given(st.integers(0, 10**12))
def test_durations_survive_writing(milliseconds):
    assert parse_duration(format_duration(milliseconds)) == milliseconds


def test_init_writes_the_defaults_and_overwrites_nothing(antilab, tmp_path):
    antilab("init", "lab")
    assert settings_of({"config": tmp_path / "lab/setupvalues.yaml"}) == Settings()
    (tmp_path / "lab/machines.txt").write_text("mine\n")
    assert "already" in antilab("init", "lab", code=2).stderr
    assert (tmp_path / "lab/machines.txt").read_text() == "mine\n"


def test_the_files_made_from_the_schema_are_current():
    """CONTRIBUTING.md says how to make them again."""
    assert (ROOT / "setupvalues.yaml").read_text() == reference.commented_file()
    assert (ROOT / "docs/settings.md").read_text() == reference.manual_page()
    assert (ROOT / "machines.txt").read_text() == MACHINES_FILE
