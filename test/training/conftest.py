import pytest

from hidden_support_ros.cli.main import main


@pytest.fixture(scope="session")
def toy_data(tmp_path_factory):
    """Ten heaps of each kind, which is one each for validation and testing."""
    folder = tmp_path_factory.mktemp("data")
    flags = ["--shards", "2", "--heaps-per-shard", "5", "--workers", "2"]
    assert main(["dataset", "--out", str(folder), *flags]) == 0
    return folder
