import os
import subprocess
import sys

from helpers import ROOT


def find(version, **environment):
    command = ["/bin/sh", ROOT / "tools" / "find_python.sh", version]
    return subprocess.run(command, env={"PATH": "/usr/bin:/bin"} | environment, capture_output=True, text=True)


def test_the_wanted_python_is_found_whatever_python3_is(tmp_path):
    version = "{}.{}".format(*sys.version_info)
    (tmp_path / "python3").symlink_to("/bin/false")
    (tmp_path / f"python{version}").symlink_to(sys.executable)
    assert find(version, PATH=str(tmp_path)).stdout.strip() == os.path.realpath(sys.executable)


def test_another_version_is_never_taken_and_the_message_says_how_to_get_it():
    result = find("3.99", PYTHON=sys.executable)
    assert (result.returncode, result.stdout, "uv python install 3.99" in result.stderr) == (1, "", True)
