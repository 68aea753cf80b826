import json
import os


def test_reports_each_script_as_typed_with_no_cluster(deck):
    (deck.work / "good.sh").write_bytes(b"#!/bin/sh\r\n#SBATCH -J 'a|b' -t 1:30 --reboot\r\n")
    (deck.work / "bad.sh").write_text("#!/bin/sh\n\n#SBATCH --tmie=5\n")
    (deck.work / "-free.sh").write_text("#!/bin/sh\n#SBATCH -t UNLIMITED\n")
    done = deck.run("check", "--json", "--", "./good.sh", "bad.sh", "-free.sh", "gone", check=False)
    good, bad, free, gone = json.loads(done.stdout)
    assert done.returncode == 1
    assert (good["file"], good["name"], good["time_limit_s"]) == ("./good.sh", "a|b", 90)
    assert (len(good["warnings"]), good["error"]) == (1, None)
    assert bad["error"].startswith("bad.sh, line 3: ")
    assert (free["file"], free["time_limit_s"], free["error"]) == ("-free.sh", None, None)
    assert "No such file" in gone["error"]
    assert not os.path.exists(deck.home.state_dir)


def test_warnings_do_not_fail_it(deck):
    done = deck.run("check", "-", input="#!/bin/sh\n#SBATCH -J \x1b[2J -t90 -a1-3 --hint=x\n")
    assert done.stdout == '-: ok, job "␛[2J", time limit 1h30m, array 1-3, 1 warning\n'
    assert "line 2: --hint" in done.stderr
