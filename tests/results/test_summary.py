import json

import pytest

from antilab import api
from antilab.errors import InputError
from antilab.results.summary import summarise
from tests.results.made import cells, many, write_log


@pytest.mark.parametrize(
    ("header", "word"),
    [
        ({"settings": "b"}, "settings"),
        ({"tuning": "x=1"}, "params"),
        ({"told": 1}, "kind of training"),
        ({"protocol": "foot"}, "protocol"),
    ],
)
def test_a_log_of_another_test_is_not_averaged_in(tmp_path, header, word):
    write_log(tmp_path, cells(tp=1), seed=1)
    write_log(tmp_path, cells(tp=1), seed=2, **header)
    with pytest.raises(InputError, match=rf"run-2\.xml and .*run-1\.xml are not of the same {word}"):
        api.report(tmp_path)


@pytest.mark.parametrize("part", ["", "f"])
def test_a_log_that_the_test_did_not_write_is_not_averaged_in(tmp_path, part):
    for seed in 1, 2:
        write_log(tmp_path, cells(tp=1), seed=seed)
    (tmp_path / "test.json").write_text(json.dumps({"logs": ["f/run-1.xml"]}))
    with pytest.raises(InputError, match=r"run-2\.xml is not among the runs"):
        api.report(tmp_path / part)


def test_missing_runs_are_told_of_in_a_part_of_a_test_too(tmp_path):
    for name in "fg":
        write_log(tmp_path, cells(tp=1), name)
    planned = [f"{name}/run-{seed}.xml" for name in "fg" for seed in (1, 2)]
    (tmp_path / "test.json").write_text(json.dumps({"logs": planned}))
    assert api.report(tmp_path).notes[0].startswith("2 of the 4 runs")
    assert api.report(tmp_path / "f").notes[0].startswith("1 of the 2 runs")


@pytest.mark.parametrize(
    "damage",
    [
        lambda log: log[:-20],
        lambda log: b"<html/>",
        lambda log: log.replace(b'format="1"', b'format="2"'),
        lambda log: log.replace(b'time="1"', b'time="soon"'),
        lambda log: log.replace(b'time="1"', b'time="nan"'),
        lambda log: log.replace(b'send="1"', b'send="1' + b"0" * 30 + b'"'),
        lambda log: log.replace(b'truth="ham"', b""),
        lambda log: log.replace(b'time="1"', b'time="1e300"'),
        lambda log: log.replace(b'time="2"', b'time="2" rescued="nan"'),
        lambda log: log.replace(b'time="2"', b'time="2" rescued="1"'),
    ],
)
def test_a_damaged_log_is_refused_by_name(tmp_path, damage):
    write_log(tmp_path, cells(1, 1, 1, 1), seed=1, protocol="testbed")
    log = write_log(tmp_path, cells(1, 1, 1, 1), seed=2, protocol="testbed")
    log.write_bytes(damage(log.read_bytes()))
    with pytest.raises(InputError, match=r"run-2\.xml"):
        api.report(tmp_path)


@pytest.mark.parametrize(
    "content", ["[1]", "{", '{"logs": 5, "identity": [], "latency": {"x": "y"}, "job_seconds": "a", "simulated": 1}']
)
def test_damage_beside_the_logs_does_not_cost_the_rates(tmp_path, content):
    log = write_log(tmp_path, cells(3, 1))
    for path in tmp_path / "test.json", tmp_path / "timing.json", log.with_suffix(".json"):
        path.write_text(content)
    report = api.report(tmp_path)
    api.save(report, html=tmp_path / "r.html")
    assert report.results[0].tp_rate.mean == 0.75


def test_the_plain_reading_gives_the_same_results_as_the_detailed_one(tmp_path):
    messages = cells(5, 4, 3, 2) + many(2, "ham", "error", group="g") + many(2, "spam", "unsure", scored="0")
    log = write_log(tmp_path, messages, protocol="testbed")
    plain, detailed = summarise(tmp_path, [log]).as_json(), api.report(tmp_path).as_json()
    assert plain["results"] == detailed["results"]
    assert detailed.keys() - plain.keys() == {"details"}


def test_a_log_without_mail_has_a_report(antilab, tmp_path):
    for name in "ab":
        write_log(tmp_path / "out", [], name, protocol="testbed")
    assert "0 deliveries" in antilab("report", "out", "--html", "r.html", "--tables", "t", "--csv", "r.csv").stdout


@pytest.mark.parametrize("message", [{"truth": "pending"}, {"truth": "grey"}, {"truth": "ham", "scored": "0"}])
def test_a_failed_call_on_mail_outside_the_rates_still_counts_as_a_failure(tmp_path, message):
    write_log(tmp_path, [*cells(1, 1, 1, 1), message | {"verdict": "error"}], protocol="gateway")
    report = api.report(tmp_path)
    assert (report.had_errors, report.results[0].counts.scored) == (True, 4)
