import contextlib
import gzip
import io
import random
import tarfile
import zipfile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from antilab.corpus import limits
from antilab.errors import InputError
from antilab.mail import mbox
from tests.corpus.samples import archive, folder, labelled, mail, mailbox, mails, read

CORPUS = mails("ham/1", "ham/2", "spam/1")
KINDS = ["c.tar", "c.tar.gz", "c.tar.bz2", "c.tar.xz", "c.zip"]


def test_archives_in_a_folder_read_as_if_unpacked(tmp_path):
    archive(tmp_path / "20030228_easy_ham.tar.bz2", mails("easy_ham/1", "easy_ham/cmds"))
    archive(tmp_path / "spam.zip", mails("1", "2"))
    assert labelled(tmp_path) == {"easy_ham/1": "ham", "spam/1": "spam", "spam/2": "spam"}


def test_an_archive_beside_its_unpacked_copy_is_not_counted_twice(tmp_path):
    archive(folder(tmp_path, CORPUS) / "c.tar.xz", CORPUS)
    with pytest.raises(InputError, match="is there again as"):
        read(tmp_path)


def test_an_archive_in_an_archive_is_not_taken_for_a_message(tmp_path):
    inner = archive(tmp_path / "inner.tar", CORPUS).read_bytes()
    with pytest.raises(InputError, match=r"spam/more in .* is an archive"):
        read(archive(tmp_path / "c.zip", CORPUS | {"spam/more": inner}))


def test_names_from_windows_and_macos(tmp_path):
    path = archive(tmp_path / "c.zip", mails("ham\\1", "spam/XX"))
    path.write_bytes(path.read_bytes().replace(b"spam/XX", "spam/é".encode()))
    assert labelled(path) == {"ham/1": "ham", "spam/é": "spam"}


def test_names_and_links_stay_inside_the_archive(tmp_path):
    path = archive(tmp_path / "c.tar", mails("../ham/1", "/spam/1"))

    def add_link(name, target):
        with tarfile.open(path, "a") as packed:
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, target
            packed.addfile(link)

    add_link("spam/2", "1")
    assert [(entry.name, entry.raw) for entry in read(path)] == [
        ("ham/1", mail(0)),
        ("spam/1", mail(1)),
        ("spam/2", mail(1)),
    ]
    add_link("spam/3", str(folder(tmp_path, mails("outside")) / "outside"))
    with pytest.raises(InputError, match=r"spam/3 in .* is a link"):
        read(path)


@pytest.mark.parametrize("name", KINDS)
def test_an_archive_cut_anywhere_gives_all_its_mail_or_an_error(tmp_path, name):
    path = archive(tmp_path / name, CORPUS)
    whole, refused = path.read_bytes(), 0
    for size in range(0, len(whole), 128 if name == "c.tar" else 7):
        path.write_bytes(whole[:size])
        try:
            assert {entry.name: entry.raw for entry in read(path)} == CORPUS
        except InputError:
            refused += 1
    assert refused > 20


@pytest.mark.parametrize("name", KINDS)
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(place=st.floats(0, 1, exclude_max=True), byte=st.integers(0, 255))
def test_a_damaged_archive_never_crashes_the_reader(tmp_path, name, place, byte):
    path = archive(tmp_path / name, CORPUS)
    damaged = bytearray(path.read_bytes())
    damaged[int(place * min(len(damaged), 3072))] = byte
    path.write_bytes(damaged)
    with contextlib.suppress(InputError):
        assert len(read(path, notices=[])) == len(CORPUS)


def test_a_zip_with_several_damaged_bytes_gives_all_its_mail_or_an_error(tmp_path):
    path, chance = archive(tmp_path / "c.zip", CORPUS), random.Random(1)
    whole = path.read_bytes()
    for _ in range(1000):
        damaged = bytearray(whole)
        for place in chance.sample(range(whole.index(b"PK\x01\x02"), len(whole)), chance.randint(2, 6)):
            damaged[place] = chance.choice([0, 255, chance.randrange(256)])
        path.write_bytes(damaged)
        with contextlib.suppress(InputError):
            assert {entry.name: entry.raw for entry in read(path)} == CORPUS


def test_a_zip_that_was_written_to_a_pipe(tmp_path):
    class Pipe(io.BytesIO):
        def tell(self):
            raise OSError

    pipe = Pipe()
    with zipfile.ZipFile(pipe, "w") as packed:
        for name, raw in CORPUS.items():
            with packed.open(name, "w", force_zip64=True) as member:
                member.write(raw)
    (tmp_path / "c.zip").write_bytes(pipe.getvalue())
    assert len(read(tmp_path / "c.zip")) == len(CORPUS)


@pytest.mark.parametrize(("name", "message"), [("c.tar", "goes on after its end"), ("c.zip", "does not match")])
def test_a_second_archive_after_the_first_is_not_lost(tmp_path, name, message):
    path = archive(tmp_path / name, CORPUS)
    path.write_bytes(path.read_bytes() * 2)
    with pytest.raises(InputError, match=message):
        read(path)


@pytest.mark.parametrize("name", ["c.tar", "c.zip"])
def test_a_file_does_not_hide_another_of_its_name(tmp_path, name):
    assert len(read(archive(tmp_path / name, CORPUS | {"./spam/1": CORPUS["spam/1"]}))) == len(CORPUS)
    with pytest.raises(InputError, match="two different files named spam/1"):
        read(archive(tmp_path / name, CORPUS | {"./spam/1": mail("another")}))


def test_a_huge_file_is_refused_by_name(tmp_path):
    with (folder(tmp_path, CORPUS) / "spam/huge").open("wb") as huge:
        huge.truncate(100 << 30)
    with pytest.raises(InputError, match="spam/huge is larger than 64 MiB"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"spam/huge": bytes(200_000)}, "spam/huge.* is larger than"),
        ({"spam/huge.gz": gzip.compress(bytes(200_000))}, "spam/huge.gz.* is larger than"),
        ({"spam.mbox": mailbox("a") + mbox.encode(bytes(200_000))}, "Message 2 of .*spam.mbox"),
        ({"spam.mbox.gz": gzip.compress(mailbox("a") * 20_000)}, "spam.mbox.gz.* unpacks to more than"),
        ({f"spam/{number}": bytes(90_000) for number in range(9)}, "unpacks to more than"),
        (mails(*(f"spam/{number}" for number in range(11))), "more than 10 files"),
    ],
)
@pytest.mark.parametrize("name", ["c.tar.gz", "c.zip"])
def test_limits(tmp_path, monkeypatch, name, files, message):
    monkeypatch.setattr(limits, "MAX_MESSAGE_BYTES", 100_000)
    monkeypatch.setattr(limits, "MAX_ARCHIVE_BYTES", 500_000)
    monkeypatch.setattr(limits, "MAX_ARCHIVE_FILES", 10)
    with pytest.raises(InputError, match=message):
        read(archive(tmp_path / name, files))


def test_a_mailbox_may_be_larger_than_a_message(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MESSAGE_BYTES", 1000)
    assert len(read(archive(tmp_path / "c.tar.gz", {"spam.mbox": mailbox(*range(100))}))) == 100


@pytest.mark.parametrize(("offset", "byte"), [(32, 0xFF), (50, ord("/"))], ids=["comment length", "name"])
def test_a_damaged_zip_directory_loses_no_file_silently(tmp_path, offset, byte):
    path = archive(tmp_path / "c.zip", CORPUS)
    damaged = bytearray(path.read_bytes())
    damaged[damaged.index(b"PK\x01\x02") + offset] = byte
    first, mark, rest = damaged.partition(b"PK\x01\x02")
    path.write_bytes(first + mark + (rest.replace(mark, b"lost") if offset == 32 else rest))
    with pytest.raises(InputError, match="damaged"):
        read(path)
