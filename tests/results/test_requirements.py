import contextlib
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from antilab.errors import InputError
from antilab.results.requirements import Requirement
from tests.results.made import cells, result_for


@pytest.mark.parametrize("text", ["fp_rate.high<0.011", " FP_rate.High < 1.1 % ", "fp_rate.high<1.1e-2"])
def test_a_condition_as_people_write_it(text):
    assert Requirement.parse(text) == Requirement("fp_rate.high", "<", 0.011)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fp_rate.high<0,01", "a comparison and a number"),
        ("fp_rate.high<nan", "a comparison and a number"),
        ("fp_rate.high", "a comparison and a number"),
        ("fp_rate.hihg<0.1", "The nearest is fp_rate.high"),
        ("tp_rate.low>95", "a rate is a fraction"),
        ("counts.fp<5%", "a count, not a rate"),
    ],
)
def test_a_slip_is_named(text, message):
    with pytest.raises(InputError, match=message):
        Requirement.parse(text)


def test_a_rate_that_does_not_exist_meets_nothing(tmp_path):
    result = result_for(tmp_path, cells(tp=9, fn=1))
    assert Requirement.parse("tp_rate.mean>=90%").breach(result) is None
    assert Requirement.parse("tp_rate.mean>90%").breach(result).endswith("it is 0.9.")
    assert Requirement.parse("fp_rate.high<1").breach(result).endswith("there is no such mail.")


@given(st.lists(st.sampled_from(["runs", "fp_rate.high", "1", "inf", "e9", *"<>=%-_., \n\0٣"])).map("".join))
def test_no_text_gives_a_traceback(text):
    with contextlib.suppress(InputError):
        assert math.isfinite(Requirement.parse(text).bound)
