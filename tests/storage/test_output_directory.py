"""Each failure of an output directory raises its own error class."""

import json

import filelock
import pytest

import evosoc
from evosoc import problems
from evosoc.errors import DirectoryLockedError, StorageError
from evosoc.io.files import read_arrays, write_atomically


def run_into(directory, seed=1):
    return evosoc.run(problems.OneMax(length=8), generations=1, seed=seed, out=directory)


def test_locked_directory_is_rejected_until_it_is_released(tmp_path):
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(DirectoryLockedError):
        run_into(tmp_path)
    assert len(run_into(tmp_path).history) == 2


def test_different_work_is_a_storage_error_and_releases_the_lock(tmp_path):
    expected = run_into(tmp_path).history
    with pytest.raises(StorageError, match="seed was 1 and is now 2") as caught:
        run_into(tmp_path, seed=2)
    assert caught.type is StorageError
    assert run_into(tmp_path).history.equals(expected)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("notes.txt", "", "holds other files, such as notes.txt"),
        ("settings.json", "{", "no valid settings.json"),
        ("settings.json", json.dumps({"evosoc_format": 99}), "newer evosoc, in format 99"),
    ],
)
def test_directory_with_other_content_is_left_unchanged(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(StorageError, match=message):
        run_into(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_unusable_file_is_a_storage_error(tmp_path):
    path = tmp_path / "state.npz"
    write_atomically(path, b"no archive")
    with pytest.raises(StorageError, match="damaged"):
        read_arrays(path)
    with pytest.raises(StorageError, match="Cannot write"):
        write_atomically(path / "nested", b"")
    with pytest.raises(StorageError, match="Cannot use the directory"):
        run_into(path)
