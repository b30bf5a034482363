import errno
import os

import pytest

from kubeplace.model.errors import InputError
from kubeplace.model.output import check_writable, write_atomically


def test_an_input_is_never_the_output_under_any_name(tmp_path):
    source = tmp_path / "cluster.json"
    source.write_text("{}")
    (tmp_path / "link").symlink_to(source)
    for output, given in [(source, source), (tmp_path / "link", source), (source, tmp_path)]:
        with pytest.raises(InputError, match="one of the inputs"):
            check_writable(output, [given])


def test_an_unwritable_output_fails_at_the_check_which_leaves_nothing_behind(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        check_writable(tmp_path / "absent" / "plan.json")
    with pytest.raises(InputError, match="is a folder"):
        check_writable(tmp_path)
    check_writable(tmp_path / "plan.json", [None, tmp_path / "absent"])
    assert list(tmp_path.iterdir()) == []


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_atomically(tmp_path / "plan.json", "old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(InputError, match="No space left"):
        write_atomically(tmp_path / "plan.json", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_writing_keeps_a_link_and_the_files_permissions(tmp_path):
    (tmp_path / "plan.json").touch(mode=0o600)
    (tmp_path / "link").symlink_to("plan.json")
    write_atomically(tmp_path / "link", "new")
    assert (tmp_path / "plan.json").read_text() == "new"
    assert (tmp_path / "plan.json").stat().st_mode & 0o777 == 0o600


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_atomically(tmp_path / "pipe", "plan")
    assert os.read(reader, 10) == b"plan"
    os.close(reader)
