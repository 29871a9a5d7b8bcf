import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from antilab.mail import headers, mime

PIECES = [b"\n", b"\r", b" ", b"\t", b":", b"A: b", b"From ", b"\xff", b"\0", b"--x", b"--", b"=", b'"']
PIECES += [b"Content-Type: multipart/mixed; boundary=x\n", b"Content-Transfer-Encoding: base64\n"]
junk = st.lists(st.sampled_from(PIECES), max_size=30).map(b"".join)


@given(junk)
@example(b"A: b")
def test_splitting_loses_nothing_but_the_empty_line(raw):
    message = headers.regular(raw)
    fields, body = headers.split(message)
    assert b"\r" not in message
    assert message in (headers.join(fields, body), b"".join(fields) + body)


@given(junk)
def test_text_parts_lie_in_order_inside_any_body(raw):
    fields, body = headers.split(headers.regular(b"Content-Type: multipart/mixed; boundary=x\n\n--x\n" + raw))
    edges = [edge for part in mime.text_parts(fields, body) for edge in (part.start, part.end)]
    assert [0, *edges, len(body)] == sorted([0, *edges, len(body)])


@pytest.mark.parametrize(
    ("message", "fields", "body"),
    [
        (b"A: 1\n  more\nB: 2\n\ntext\n", [b"A: 1\n  more\n", b"B: 2\n"], b"text\n"),
        (b"A: 1\nstray\nB: 2\n\ntext\n", [b"A: 1\n", b"stray\n", b"B: 2\n"], b"text\n"),
        (b"Subject: no empty line\ntext\n", [b"Subject: no empty line\n"], b"text\n"),
        (b"only text\n\nand more\n", [], b"only text\n\nand more\n"),
        (b"\ntext\n", [], b"text\n"),
    ],
)
def test_where_the_header_ends(message, fields, body):
    assert headers.split(message) == (fields, body)
