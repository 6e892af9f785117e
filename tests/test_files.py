import subprocess
import sys

import pytest

from multimodal_avm import files
from multimodal_avm.errors import InputError
from multimodal_avm.files import atomic, check_distinct

KILLED = """
import os, pathlib, sys
from multimodal_avm.files import atomic
with atomic(pathlib.Path(sys.argv[1])) as scratch:
    scratch.write_text("half")
    os.kill(os.getpid(), 9)
"""


def test_one_file_under_two_names_is_refused(tmp_path):
    (ads := tmp_path / "ads.csv").touch()
    (tmp_path / "linked.csv").hardlink_to(ads)
    check_distinct(ADS=ads, out=tmp_path / "values.csv", store=None, evidence=None)
    for other in (tmp_path / "sub" / ".." / "ads.csv", tmp_path / "linked.csv"):
        with pytest.raises(InputError, match="ADS and --to-label must be different files"):
            check_distinct(ADS=ads, to_label=other)


def test_what_a_killed_run_left_is_swept_and_a_live_one_is_left_alone(tmp_path):
    with atomic(tmp_path / "live.txt") as live:
        live.write_text("whole")
        subprocess.run([sys.executable, "-c", KILLED, tmp_path / "dead.txt"], check=False)
        assert len(list(tmp_path.iterdir())) == 2
        files._sweep.cache_clear()
        with atomic(tmp_path / "next.txt") as scratch:
            scratch.touch()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["live.txt", "next.txt"]


def test_a_folder_replaces_a_folder_whole(tmp_path):
    for name in ("old", "new"):
        with atomic(tmp_path / "model") as scratch:
            scratch.mkdir()
            (scratch / name).touch()
    assert [path.name for path in tmp_path.rglob("*")] == ["model", "new"]
