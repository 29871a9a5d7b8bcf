import pytest

from antilab import api
from tests.results.made import many, result_for, save_scoring, write_log

AGREED = many(1000, "spam", "spam", basis="unanimous") + many(1000, "ham", "ham", basis="unanimous")


def at_gateway(out, messages):
    save_scoring(out)
    return result_for(out, messages, protocol="gateway")


def test_pending_mail_gives_best_and_worst_cases_and_no_award(antilab, tmp_path):
    assert at_gateway(tmp_path / "done", AGREED).detail.award == "platinum"
    result = at_gateway(tmp_path / "out", AGREED + many(100, "pending", "spam") + many(50, "pending", "ham"))
    gold = result.gold
    assert (gold.pending, gold.best.tp_rate, gold.best.fp_rate) == (150, 1, 0)
    assert (gold.worst.tp_rate, gold.worst.fp_rate) == (1000 / 1050, 100 / 1100)
    assert result.tp_rate.corpus_low <= result.tp_rate.low < gold.worst.tp_rate
    assert result.fp_rate.corpus_high >= result.fp_rate.high > gold.worst.fp_rate
    assert (result.detail.award, result.detail.award_withheld) == (None, "mail is pending")
    output = antilab("report", "out", "--require", "fp_rate.high<0.05", code=1).stdout
    assert "worst case for 150 pending  95.24%" in output
    assert "No automatic label has been audited" in output


def test_filters_are_not_compared_while_mail_is_pending(tmp_path):
    for name, verdict in ("a", "spam"), ("b", "ham"):
        disputed = many(50, "spam", verdict, basis="person") + many(200, "pending", verdict)
        write_log(tmp_path, AGREED + disputed, name, protocol="gateway")
    report = api.report(tmp_path)
    assert report.comparisons == ()
    assert "not compared while mail is pending" in report.notes[0]


def test_spam_labelled_by_rule_is_shown_apart(antilab, tmp_path):
    gold = at_gateway(
        tmp_path / "out",
        many(40, "spam", "spam", basis="rule")
        + many(3, "spam", "ham", basis="person")
        + many(1, "spam", "spam", basis="person"),
    ).gold
    assert [(one.spam, one.caught) for one in (gold.rule_labelled, gold.otherwise_labelled)] == [(40, 40), (4, 1)]
    assert "4 spam otherwise labelled  25.00%" in antilab("report", "out").stdout


def test_errors_found_by_the_audit_widen_the_intervals(antilab, tmp_path):
    def audited(wrong):
        sample = many(100 - wrong, "spam", "spam", basis="unanimous", audit="spam")
        sample += many(wrong, "ham", "spam", basis="unanimous", audit="spam")
        return AGREED + sample + many(100, "ham", "ham", basis="unanimous", audit="ham")

    clean, faulty = at_gateway(tmp_path / "clean", audited(0)), at_gateway(tmp_path / "out", audited(5))
    assert (faulty.gold.audited, faulty.gold.audit_errors, faulty.gold.audit_error_rate) == (200, 5, 0.025)
    # 5% of the 1,000 unchecked spam would be 50 more false positives.
    assert faulty.fp_rate.mean == 5 / 1105
    assert faulty.fp_rate.high > 55 / 1155 > 10 * clean.fp_rate.high
    assert clean.gold.worst_within_audit.fp_rate == pytest.approx(36.2 / 1100, rel=0.01)
    assert "checked 200 automatic labels" in antilab("report", "out").stdout


def test_nothing_labelled_yet(antilab, tmp_path):
    write_log(tmp_path / "out", many(3, "pending", "spam") + many(2, "pending", "ham"), protocol="gateway")
    assert "best case for 5 pending" in antilab("report", "out", "--html", "r.html", "--tables", "t").stdout


def test_measures_whose_intervals_cannot_allow_for_pending_mail_wait_for_it(tmp_path):
    messages = many(50, "spam", "spam", score=1) + many(50, "ham", "ham", score=0) + many(9, "pending", "spam", score=1)
    write_log(tmp_path, messages, protocol="gateway")
    detail = api.report(tmp_path).results[0].detail
    assert (detail.roc_area_above, detail.roc, detail.impact.weighted_fp_rate) == (None, None, None)
