"""That the benchmark works. No time is checked here."""

import ast

from benchmarks.groups import GROUPS
from benchmarks.timing import Bench, Call, Case
from tests.support import ROOT


def calls(call):
    yield call
    for argument in call.arguments:
        if isinstance(argument, Call):
            yield from calls(argument)


def test_every_case_names_a_function_that_exists():
    cases = [case for group in GROUPS.values() for turn in group for case in turn]
    for function in {call.function for case in cases for call in calls(case.call)}:
        module, name = function.split(":")
        tree = ast.parse((ROOT / "benchmarks" / f"{module}.py").read_text())
        assert name in [getattr(node, "name", None) for node in tree.body], function


def test_cases_take_turns_and_a_failed_one_loses_no_other(tmp_path):
    works = Case("works", Call("product_cases:scikit_image_hog", 32, 32))
    timing, failed = Bench(tmp_path, rounds=2).measure([works, Case("fails", Call("inputs:none"))])
    assert len(timing.milliseconds) == 2 and timing.peak_gb > 0 and failed is None
