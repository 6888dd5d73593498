import errno

import pytest

from somite._atomic import write_atomically


def write_then_raise(path, error):
    with write_atomically(path) as temporary:
        temporary.write_text("partial")
        raise error


def test_interrupted_write_keeps_old_content_and_removes_temporary_file(tmp_path):
    target = tmp_path / "a.txt"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_then_raise(target, KeyboardInterrupt())
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.txt", "old")]


@pytest.mark.posix
def test_write_preserves_symlink_and_permissions(tmp_path):
    target, link = tmp_path / "a.txt", tmp_path / "link.txt"
    target.write_text("old")
    target.chmod(0o640)
    link.symlink_to(target)
    with write_atomically(link) as temporary:
        temporary.write_text("new")
        assert target.read_text() == "old"
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o640)
    assert link.is_symlink()


def test_open_error_names_target_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\W+a\.txt"):
        write_atomically(tmp_path / "absent" / "a.txt").__enter__()


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "disk full"), OSError("disk full")])
def test_write_error_names_target_path(tmp_path, error):
    with pytest.raises(OSError, match=r"disk full.*a\.txt"):
        write_then_raise(tmp_path / "a.txt", error)


def test_error_about_another_file_keeps_its_path(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"input\.csv"):
        write_then_raise(tmp_path / "a.txt", OSError(errno.ENOENT, "absent", "input.csv"))


def test_write_rejects_directory(tmp_path):
    with pytest.raises(IsADirectoryError):
        write_atomically(tmp_path).__enter__()
