import pytest


@pytest.fixture
def source(tmp_path):
    return tmp_path / "源 files"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"
