import io
import shutil
import tarfile
import zipfile

import numpy as np
import pytest

from fullpoint_core.errors import InputError
from fullpoint_datasets import archives
from fullpoint_datasets.archives import mounted
from fullpoint_datasets.catalogue import DATA_SETS

NOISE = np.random.default_rng(0).bytes(3000)
FORMATS = ["zip", "tar", "tar.gz", "tar.bz2", "tar.xz"]


def pack(path, files):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, data in files.items():
                archive.writestr(name, data)
    else:
        with tarfile.open(path, f"w:{path.name.partition('.tar')[2].lstrip('.')}") as archive:
            for name, data in files.items():
                info = tarfile.TarInfo(name)
                info.size = len(data)
                archive.addfile(info, io.BytesIO(data))
    return path


def unpacked(path):
    with mounted(path) as top:
        return {"/".join(parts): (top / "/".join(parts)).read_bytes() for parts in reversed(top.tree.files)}


@pytest.mark.parametrize(
    "key", ["s3dis", "scannet", "modelnet40", "modelnet40_normals", "scanobjectnn", "shapenetpart"]
)
@pytest.mark.parametrize(
    ("form", "top_folder"), [("zip", True), ("zip", False), ("gztar", True), ("tar", False)]
)
def test_an_archive_gives_the_same_store_as_its_folder(stand_in, key, form, top_folder, tmp_path):
    raw, store = stand_in(key)
    folders = (raw.parent, raw.name) if top_folder else (raw,)
    archive = tmp_path / shutil.make_archive(tmp_path / "download", form, *folders)
    DATA_SETS[key].check(archive)
    assert DATA_SETS[key].files(archive) == [archive]
    assert DATA_SETS[key].prepare(archive, tmp_path / "out").fingerprint == store.fingerprint
    assert sorted(tmp_path.iterdir()) == [archive, tmp_path / "out"]


@pytest.mark.parametrize("suffix", FORMATS)
def test_files_are_read_in_any_order(tmp_path, suffix):
    path = pack(tmp_path / f"a.{suffix}", {"./top/a": NOISE, "top\\deep\\b": b"b", "/c": b""})
    assert unpacked(path) == {"top/a": NOISE, "top/deep/b": b"b", "c": b""}


def test_several_archives_make_one_folder(tmp_path):
    first, second = pack(tmp_path / "1.zip", {"top/a": b"a"}), pack(tmp_path / "2.tar", {"top/b": b"b"})
    with mounted(first, second) as top:
        assert sorted(map(str, (top / "top").iterdir())) == [f"{first}/top/a", f"{second}/top/b"]


def test_the_litter_of_a_mac_hides_no_data(tmp_path):
    names = [
        f"h5_files/main_split/{split}_objectdataset_augmentedrot_scale75.h5" for split in ("training", "test")
    ]
    path = pack(tmp_path / "a.zip", dict.fromkeys(["__MACOSX/main_split/._x", *names], b""))
    assert DATA_SETS["scanobjectnn"].files(path) == [path]


@pytest.mark.parametrize("suffix", FORMATS)
def test_a_cut_anywhere_is_named(tmp_path, suffix):
    path = pack(tmp_path / f"a.{suffix}", {"a": NOISE, "b": NOISE[::-1]})
    whole = path.read_bytes()
    end = 7 * 1024 if suffix == "tar" else len(whole) - 1  # a plain tar then has only padding
    for length in (*range(0, end, 256), end):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=rf"a\.{suffix} is truncated or damaged .* Download it again"):
            unpacked(path)


@pytest.mark.parametrize("suffix", ["zip", "tar.gz"])
def test_a_changed_byte_never_gives_other_content(tmp_path, suffix):
    path = pack(tmp_path / f"a.{suffix}", {"a": NOISE[:40]})
    whole, refused = path.read_bytes(), 0
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x81]) + whole[place + 1 :])
        try:
            assert list(unpacked(path).values()) in ([NOISE[:40]], [])
        except InputError:
            refused += 1
    assert refused > 40


@pytest.mark.parametrize("suffix", ["zip", "tar"])
@pytest.mark.parametrize("name", ["../outside", "a/../../outside", "a/" * 40 + "b"])
def test_a_name_that_leaves_the_folder_is_refused(tmp_path, suffix, name):
    path = pack(tmp_path / f"a.{suffix}", {name: b"x"})
    with pytest.raises(InputError, match="outside its own folder"):
        unpacked(path)
    assert list(tmp_path.iterdir()) == [path]


def test_links_are_not_followed(tmp_path):
    (tmp_path / "private").write_text("not in the archive")
    (tmp_path / "link").symlink_to(tmp_path / "private")
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.add(tmp_path / "link", "link")
    assert unpacked(tmp_path / "a.tar") == {}


@pytest.mark.parametrize("suffix", ["zip", "tar.gz"])
@pytest.mark.parametrize(
    ("limit", "message"),
    [("MOST_FILE_BYTES", "the limit is 50,000"), ("MOST_ARCHIVE_BYTES", "unpacks to more than")],
)
def test_too_much_is_refused(tmp_path, monkeypatch, suffix, limit, message):
    monkeypatch.setattr(archives, limit, 50_000)
    assert unpacked(pack(tmp_path / f"a.{suffix}", {"a": bytes(30_000)})) == {"a": bytes(30_000)}
    with pytest.raises(InputError, match=message):
        unpacked(pack(tmp_path / f"a.{suffix}", {"a": bytes(50_001)}))


def test_a_compression_that_cannot_be_bounded_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("a", b"a")
    with pytest.raises(InputError, match=r"a\.zip cannot be read in place .* Unpack"):
        unpacked(tmp_path / "a.zip")


def test_a_header_cannot_ask_for_all_memory(tmp_path):
    header = tarfile.TarInfo("long name")
    header.type, header.size = tarfile.GNUTYPE_LONGNAME, 2**32
    (tmp_path / "a.tar").write_bytes(header.tobuf() + bytes(1024))
    with pytest.raises(InputError, match="claims 4,294,967,296 bytes"), mounted(tmp_path / "a.tar"):
        pass
