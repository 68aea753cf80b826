import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from quarterdeck.engine.slurm.filenames import expand_pattern

TASK = {"job_id": 15, "array_id": 12, "index": 13, "name": "fold", "user": "u01", "node": "n1"}


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        ("logs/%x-%A_%a.out", "logs/fold-12_13.out"),
        ("%j.%J", "15.15"),
        ("%4a_%b_%20j", "0013_3_0000000015"),
        ("%u@%N.%n.%2t.%s", "u01@n1.0.00.batch"),
        ("%%j-100%", "%j-100%"),
        ("%q", "%q"),
        ("a\\%j", "a%j"),
    ],
)
def test_fills_in_a_pattern(pattern, path):
    assert expand_pattern(pattern, **TASK) == path


def test_outside_an_array_it_does_as_slurm():
    assert expand_pattern("%A_%a", **{**TASK, "array_id": None, "index": None}) == "15_4294967294"


def test_a_name_is_not_a_pattern():
    assert expand_pattern("%x", **{**TASK, "name": "%j"}) == "%j"


@given(st.text("./a\0") | st.text())
def test_a_name_cannot_leave_its_folder(name):
    path = expand_pattern("%x/out", **{**TASK, "name": name})
    folder, file = os.path.normpath(path).split("/")
    assert file == "out"
    assert folder not in ("", "..")
    assert "\0" not in folder
