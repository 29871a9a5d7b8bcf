"""Similarity digests, and a table that counts what has happened to similar mail."""

import email
import heapq
import re
import zlib
from collections import Counter, defaultdict, deque

SIZE = 32  # hashes in a digest
PHRASE = 3  # words that are hashed together
RECENT = 200  # digests that are kept for one hash, so that a common phrase costs no more than a rare one
TAG = re.compile(rb"<[^<>]*>")
WORD = re.compile(rb"[a-z0-9\x80-\xff]+")


def digest_of(raw):
    """The smallest hashes of the text's phrases (Broder's sketch). Like texts share many of them."""
    parts = [part for part in email.message_from_bytes(raw).walk() if part.get_content_maintype() == "text"]
    text = b" ".join((part.get_payload(decode=True) or b"")[:50_000] for part in parts)
    words = WORD.findall(TAG.sub(b"", text).lower())
    hashes = {zlib.crc32(b" ".join(words[at : at + PHRASE])) for at in range(len(words) - PHRASE + 1)}
    return tuple(heapq.nsmallest(SIZE, hashes))


class Table:
    def __init__(self, similarity):
        self.similarity = similarity
        self.events = {}  # for each digest: how often it was "seen", and learned as "spam" and as "ham"
        self.holding = defaultdict(lambda: deque(maxlen=RECENT))

    def add(self, digest, event):
        if digest not in self.events:
            self.events[digest] = Counter()
            for one in digest:
                self.holding[one].append(digest)
        self.events[digest][event] += 1

    def like(self, digest):
        """The events of all similar digests. A message without text is like no other."""
        shared = Counter(other for one in digest for other in self.holding.get(one, ()))
        total = Counter()
        for other, count in shared.items():
            if count >= self.similarity * max(len(digest), len(other)):
                total.update(self.events[other])
        return total
