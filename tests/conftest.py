import json
import subprocess
import time

import pytest

from tools.sandbox import cancel_jobs

collect_ignore_glob = ["*.ipynb"]  # notebooks in here are test data, which nbval must not run


@pytest.fixture(autouse=True)
def workspace(request, tmp_path, monkeypatch):
    """Every test starts in an empty folder, with no runs, on the practice cluster."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COURSE_RUNS", str(tmp_path / "runs"))
    monkeypatch.setenv("COURSE_SITE", "practice")
    yield
    if request.node.get_closest_marker("slurm"):
        cancel_jobs()


@pytest.fixture
def profile(tmp_path, monkeypatch):
    """Call it with settings to make them the site's profile."""

    def use(**settings):
        path = tmp_path / "profile.yaml"
        path.write_text(json.dumps(settings))
        monkeypatch.setenv("COURSE_SITE", str(path))

    return use


@pytest.fixture(scope="session")
def until():
    """Call it with a function, to wait for that to return something true."""

    def wait(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, f"still false after {seconds} s"
            time.sleep(0.1)
        return result

    return wait


@pytest.fixture
def namespaces(monkeypatch):
    """This does not ask the course whether links work, because then a fault would be a skip."""
    monkeypatch.delenv("COURSE_NO_LINKS", raising=False)
    command = ["unshare", "--user", "--map-root-user", "--net", "true"]
    if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
        pytest.skip(f"there are no user namespaces here: {done.stderr.strip()}")
