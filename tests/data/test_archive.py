import io
import stat
import tarfile
import zipfile

import pytest

from captionlab.data.archive import untar, unzip
from captionlab.errors import UserError


def zipped(path, entries):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in entries.items():
            archive.writestr(name, data)
    return path


def files(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if not p.is_dir())


def test_zips_of_windows_and_macos(tmp_path):
    entries = {"set\\a.jpg": "a", "set/XX.jpg": "b", "__MACOSX/set/._a.jpg": "", "set/empty/": ""}
    path = zipped(tmp_path / "a.zip", entries)
    path.write_bytes(path.read_bytes().replace(b"XX.jpg", "é.jpg".encode()))  # with no UTF-8 flag
    unzip(path, tmp_path / "out")
    assert files(tmp_path / "out") == ["set/a.jpg", "set/é.jpg"]


@pytest.mark.parametrize("name", ["../evil", "a/../../evil", "..\\evil", "{outside}/evil", "link"])
def test_no_entry_leaves_the_folder(tmp_path, name):
    name = name.format(outside=tmp_path)
    entry, member = zipfile.ZipInfo(name), tarfile.TarInfo(name)
    if name == "link":
        entry.external_attr = (stat.S_IFLNK | 0o777) << 16
        member.type, member.linkname = tarfile.SYMTYPE, str(tmp_path)
    zipped(tmp_path / "a.zip", {"fine.txt": "x", entry: str(tmp_path)})
    with tarfile.open(tmp_path / "a.tgz", "w:gz") as tar:
        tar.addfile(member, io.BytesIO())
    for unpack, archive in [(unzip, "a.zip"), (untar, "a.tgz")]:
        with pytest.raises(UserError, match="a link or a path outside"):
            unpack(tmp_path / archive, tmp_path / "out")
    assert files(tmp_path) == ["a.tgz", "a.zip"]


def test_a_bomb_or_a_damaged_zip_leaves_nothing(tmp_path):
    with pytest.raises(UserError, match="100 times its size"):
        unzip(zipped(tmp_path / "a.zip", {"zeros": bytes(51_000_000)}), tmp_path / "out")
    path = zipped(tmp_path / "a.zip", {"a.txt": "some text " * 50})
    path.write_bytes(path.read_bytes()[:40] + b"\xff" + path.read_bytes()[41:])
    with pytest.raises(UserError, match="damaged"):
        unzip(path, tmp_path / "out")
    assert [p.name for p in tmp_path.iterdir()] == ["a.zip"]
