import pytest

from antilab import api
from tests.results.made import cells, many, result_for, save_scoring, write_log


def weighted(tmp_path, false_positives, **header):
    """Beside them: ham that weighs 1,000 in all."""
    rest = many(90, "ham", "ham", genre="personal") + many(100, "ham", "ham", genre="list")
    result = result_for(tmp_path, rest + false_positives, **{"protocol": "testbed", **header})
    return result.detail.impact.weighted_fp_rate.mean


@pytest.mark.parametrize(
    ("attributes", "rate"),
    [
        ({"genre": "personal"}, 10 / 1010),
        ({"genre": "list", "kind": "personal"}, 1 / 1001),
        ({"genre": "invoice"}, 3 / 1003),
        ({"genre": "broken"}, 0),
        ({"genre": "reply", "action": "reject"}, 10 / 1010),
        ({"genre": "reply", "action": "drop"}, 100 / 1010),
        ({"genre": "reply", "time": 500, "rescued": 500}, 1 / 1010),
        ({"genre": "reply", "time": 0, "delivered": 500, "rescued": 500 + 43_200}, 5.5 / 1010),
        ({"genre": "reply", "time": 0, "rescued": 1_000_000}, 10 / 1010),
        ({"genre": "reply", "scored": "0"}, 0),
    ],
)
def test_the_weight_of_one_false_positive(tmp_path, attributes, rate):
    assert weighted(tmp_path, many(1, "ham", "spam", **attributes)) == pytest.approx(rate)


def test_each_user_that_is_hit_counts(tmp_path):
    copies = many(20, "ham", "spam", genre="list", source="news")
    assert weighted(tmp_path / "a", copies) == pytest.approx(20 / 1020)
    one = many(1, "ham", "spam", genre="list", recipients=20)
    assert weighted(tmp_path / "b", one, protocol="gateway") == pytest.approx(20 / 1020)


def test_weights_are_saved_settings_that_a_report_may_change(tmp_path):
    save_scoring(tmp_path, criticality={"invoice": 1000})
    assert weighted(tmp_path, many(1, "ham", "spam", genre="Invoice")) == pytest.approx(0.5)
    (result,) = api.report(tmp_path, set={"scoring.recoverability.left": 0.5}).results
    assert (result.detail.impact.weighted_fp_rate.mean, result.fp_rate.mean) == pytest.approx((0.25, 1 / 191))


def test_the_worst_come_first_with_their_prevalence_and_fates(tmp_path):
    for seed, users in (1, 3), (2, 7):
        news = many(users, "ham", "spam", genre="list", source="news", score=0.95)
        lost = many(
            1,
            "ham",
            "spam",
            source=f"letter{seed}",
            action="drop" if seed == 1 else None,
            time=0,
            rescued=(seed - 1) * 600 or None,
        )
        write_log(tmp_path, news + lost, seed=seed, protocol="testbed")
    detail = api.report(tmp_path).results[0].detail
    assert [(one.source, one.runs, one.users, one.fates) for one in detail.impact.worst] == [
        ("letter1", 1, 1, {"dropped": 1}),
        ("news", 2, 7, {"left": 10}),
        ("letter2", 1, 1, {"rescued": 1}),
    ]
    assert (detail.impact.rescue_median, detail.position) == (600, "perimeter")


def test_grey_and_broken_mail_are_counted_apart(tmp_path):
    messages = cells(tp=10, tn=10) + many(4, "grey", "spam") + many(1, "grey", "ham")
    messages += many(2, "ham", "spam", genre="broken") + many(3, "spam", "ham", genre="broken")
    result = result_for(tmp_path, messages)
    detail = result.detail
    assert [(one.deliveries, one.flagged) for one in (detail.grey, detail.broken_ham, detail.broken_spam)] == [
        (5, 4),
        (2, 2),
        (3, 0),
    ]
    assert (result.fp_rate.mean, detail.impact.weighted_fp_rate.mean, detail.position) == (2 / 12, 0, "mailbox")


def test_mail_that_is_all_broken_still_has_its_plain_rates(antilab, tmp_path):
    write_log(tmp_path / "out", [one | {"genre": "broken"} for one in cells(9, 1, 2, 8)])
    output = antilab("report", "out", "--html", "r.html").stdout
    assert "90.00%" in output
    assert "20.00%" in output


def test_copies_of_a_campaign_are_numbered_in_time_across_the_log(tmp_path):
    campaign = [
        {"truth": "spam", "verdict": "spam" if time > 2 else "ham", "time": time, "send": 7}
        for time in range(12, 0, -1)
    ]
    detail = result_for(tmp_path, campaign + many(1, "spam", "spam", send=3), protocol="testbed").detail
    found = [(one.first, one.last, one.spam, one.caught) for one in detail.campaign_positions]
    assert found == [(1, 1, 2, 1), (2, 2, 1, 0), (3, 5, 3, 3), (6, 10, 5, 5), (11, 30, 2, 2)]


def test_the_spread_and_the_errors_over_time(tmp_path):
    for seed, wrong in (1, 1), (2, 3):
        unlucky = many(wrong, "ham", "spam", to="u@x.test", time=10) + many(4 - wrong, "ham", "unsure", to="u@x.test")
        write_log(
            tmp_path,
            unlucky + many(4, "ham", "ham") + many(1, "spam", "unsure", time=99),
            seed=seed,
            protocol="testbed",
        )
    spread = api.report(tmp_path).results[0].detail.spread
    assert {level: rates.tolist() for level, rates in spread.fp_rates.items()} == {
        "run": [1 / 8, 3 / 8],
        "user": [0.5, 0],
    }
    assert (spread.errors.x[-1], spread.errors.y[-1], spread.errors.y[-2], spread.false_positives.y[-1]) == (
        99,
        3,
        2,
        2,
    )
