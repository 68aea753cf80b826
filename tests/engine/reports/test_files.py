import os
import subprocess
import sys

from quarterdeck.engine.reports.files import save

PAST_A_QUOTA = """
import resource, sys
from quarterdeck.engine.reports.files import save
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
save(sys.argv[1], bytes(1000))
"""


def test_a_save_that_fails_leaves_the_old_file_and_nothing_else(tmp_path):
    (file := tmp_path / "bill.csv").write_text("mine")
    run = subprocess.run([sys.executable, "-c", PAST_A_QUOTA, file], capture_output=True, text=True)
    assert "File too large; write elsewhere" in run.stderr
    assert file.read_text() == "mine"
    assert os.listdir(tmp_path) == ["bill.csv"]


def test_a_file_keeps_its_mode_and_its_link(tmp_path):
    (file := tmp_path / "bill.csv").touch(0o600)
    (link := tmp_path / "latest.csv").symlink_to(file)
    save(str(link), b"new")
    assert link.is_symlink()
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"new", 0o600)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        save(str(pipe), b"rows")
        assert reader.read() == b"rows"
