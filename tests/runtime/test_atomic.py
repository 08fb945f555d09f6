import errno

import pytest

from stumpwise.runtime.atomic import replacing


def test_a_full_disk_leaves_the_earlier_file_whole(tmp_path):
    path = tmp_path / "saved"
    path.write_bytes(b"earlier")
    with pytest.raises(OSError, match="full"), replacing(path) as file:
        file.write(b"later")
        assert path.read_bytes() == b"earlier"  # which is what a kill would leave
        raise OSError(errno.ENOSPC, "the disk is full")
    assert [(each.name, each.read_bytes()) for each in tmp_path.iterdir()] == [
        ("saved", b"earlier")
    ]


def test_a_link_and_its_permissions_survive(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(mode=0o600)
    link.symlink_to(target)
    with replacing(link) as file:
        file.write(b"later")
    assert link.is_symlink()
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"later", 0o600)
