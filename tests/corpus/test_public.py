import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from antilab.corpus import public
from antilab.errors import AntilabError, InputError
from tests.corpus.samples import archive, labelled, mails


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        content = self.server.files.get(self.path[1:])
        if content is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.asked = []
        server.files = {
            f"2003_{name}.tar.bz2": archive(tmp_path / "x.tar.bz2", mails(f"{name}/1", f"{name}/cmds")).read_bytes()
            for name in ("easy_ham", "spam")
        }
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def corpus(server, monkeypatch):
    sums = {name: hashlib.sha256(content).hexdigest() for name, content in server.files.items()}
    corpus = replace(public.named("SpamAssassin"), url=server.url, sha256=sums)
    monkeypatch.setattr(public, "known", lambda: {corpus.name: corpus})
    return corpus


def test_a_corpus_is_downloaded_once_and_then_read_by_name(server, corpus):
    for _ in range(2):
        public.fetch(corpus, print)
    assert len(server.asked) == 2
    assert labelled("spamassassin") == {"easy_ham/1": "ham", "spam/1": "spam"}


def test_a_damaged_copy_is_downloaded_again(server, corpus):
    (public.fetch(corpus, print) / "2003_spam.tar.bz2").write_bytes(b"rot")
    public.fetch(corpus, print)
    assert server.asked[2:] == ["/2003_spam.tar.bz2"]
    assert len(labelled("spamassassin")) == 2


@pytest.mark.parametrize(
    ("served", "message"),
    [(b"something else", "not the published file"), (None, "Not Found"), (bytes(9000), "larger")],
)
def test_a_failed_download_leaves_no_half_corpus(server, corpus, monkeypatch, served, message):
    monkeypatch.setattr(public, "MAX_DOWNLOAD_BYTES", 5000)
    server.files["2003_spam.tar.bz2"] = served
    with pytest.raises(AntilabError, match=message):
        public.fetch(corpus, print)
    assert [path.name for path in corpus.folder.iterdir()] == ["2003_easy_ham.tar.bz2"]
    with pytest.raises(InputError, match="antilab corpus fetch spamassassin"):
        labelled("spamassassin")


def test_a_folder_can_be_the_mirror(server, corpus, tmp_path):
    for name, content in server.files.items():
        (tmp_path / name).write_bytes(content)
    public.fetch(corpus, print, mirror=str(tmp_path))
    assert not server.asked
    assert len(labelled("spamassassin")) == 2


def test_the_command_verifies_what_a_mirror_sends(antilab, server):
    server.files["20030228_easy_ham.tar.bz2"] = b"something else"
    done = antilab("corpus", "fetch", "spamassassin", "--mirror", server.url, code=1)
    assert "not the published file" in done.stderr


def test_the_command_lists_what_there_is(antilab):
    assert "Justin Mason" in antilab("corpus", "fetch").stdout
    assert "Choose from: spamassassin" in antilab("corpus", "fetch", "other", code=2).stderr
