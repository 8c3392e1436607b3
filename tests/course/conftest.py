import pytest

from tensorlab.course import exercise as registry


@pytest.fixture(autouse=True)
def progress_path(tmp_path, monkeypatch):
    """Give each test its own progress file, and forget the exercises that it defines."""
    path = tmp_path / "progress.json"
    monkeypatch.setenv("TENSORLAB_PROGRESS_FILE", str(path))
    monkeypatch.setattr(registry, "_defined_exercises", {})
    return path
