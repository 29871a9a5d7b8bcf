import pytest

from antilab.corpus.entry import Entry
from antilab.corpus.store import find_store, open_corpus, pack
from antilab.errors import InputError

RAW = b"From a@b Mon Jan  1 00:00:00 2001\r\nX-Spam-Flag: YES\r\nSubject: Re: hi\r\nMIME-Version: 1.0\r\n\r\nbody\r\n"


@pytest.fixture
def mail(tmp_path):
    for label in ("ham", "spam"):
        (tmp_path / "mail" / label).mkdir(parents=True)
        (tmp_path / "mail" / label / "1").write_text(f"Subject: one\n\n{label} in {tmp_path}\n")
    return tmp_path / "mail"


def test_a_message_comes_back_raw_cleaned_or_in_parts(tmp_path):
    store = pack([Entry("ham/1", "ham", RAW)], tmp_path)
    assert store.message(0, "raw") == RAW
    assert store.message(0, "clean") == b"Subject: Re: hi\nMIME-Version: 1.0\n\nbody\n"
    assert store.parts(0) == (b"Subject: Re: hi\n", b"MIME-Version: 1.0\n", b"body\n")
    assert store.genre(0) == "reply"


def test_the_fields_that_simulated_mail_keeps_are_made_regular(tmp_path):
    store = pack([Entry("ham/1", "ham", b"Subject : a\0b : c\nContent-Type\t: text/plain\n\nbody\n")], tmp_path)
    assert store.parts(0)[:2] == (b"Subject: ab : c\n", b"Content-Type: text/plain\n")


def test_equal_bodies_are_one_source_unless_they_are_empty(tmp_path):
    mail = [("a", "x y"), ("b", "x\n y "), ("c", ""), ("d", " "), ("c", "")]
    store = pack([Entry(name, "ham", f"Subject: {name}\n\n{body}".encode()) for name, body in mail], tmp_path)
    assert store.sources("group").tolist() == [0, 0, 2, 3, 2]
    assert store.sources("keep").tolist() == [0, 1, 2, 3, 2]


def test_no_mail_is_no_store(tmp_path):
    with pytest.raises(InputError, match="holds no messages"):
        pack([], tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_changed_file_is_read_again_and_the_old_store_can_still_be_found(mail):
    before = open_corpus([str(mail)])
    assert open_corpus([str(mail)]).path == before.path
    (mail / "ham/1").write_text("Subject: two\n\nchanged\n")
    assert open_corpus([str(mail)]).raw(0).endswith(b"changed\n")
    assert find_store(before.digest).raw(0) == before.raw(0)
    assert find_store("0" * 32) is None


def test_an_index_in_the_folders_own_order_is_still_known_as_an_index(mail):
    assert not open_corpus([str(mail)]).indexed
    (mail / "index").write_text("ham ham/1\nspam spam/1\n")
    assert open_corpus([str(mail)]).indexed


def test_notices_are_given_at_every_opening(mail):
    (mail / "index").write_text("ham ham/1\n")
    for _ in range(2):
        notices = []
        open_corpus([str(mail)], notices.append)
        assert len(notices) == 1
        assert "spam/1" in notices[0]
