import pytest

from affinitas import tables


@pytest.fixture
def save(tmp_path):
    def save(content, name="in.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def table(save):
    def table(content, name="in.csv", **options):
        return tables.read(save(content, name), tables.ReadOptions(**options))

    return table
