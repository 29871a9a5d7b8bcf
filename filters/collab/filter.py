"""A collaborative filter. Each server counts its own mail and reports, and asks the others for their counts.

A question changes nothing at the peer, so it can be asked again if a datagram is lost.
"""

import json
import socket
import threading
from collections import Counter

from digests import Table, digest_of


def endpoint(peer):
    host, _, port = peer.rpartition(":")
    return host.strip("[]"), int(port)


class Filter:
    def __init__(self, context):
        params = context.params
        self.reports, self.bulk = int(params["reports"]), int(params["bulk"])
        self.table = Table(float(params["similarity"]))
        peers = [endpoint(peer) for peer in context.peers]
        self.listed = {host for host, _ in peers}
        if params["servers"].lower() != "all":
            if int(params["servers"]) < 1:
                raise ValueError("the param servers is all, or a number from 1 up")
            peers = peers[: int(params["servers"]) - 1]
        self.peers = peers
        self.questions = 0

        family = socket.AF_INET6 if ":" in context.address else socket.AF_INET
        self.asking, self.answering = (socket.socket(family, socket.SOCK_DGRAM) for _ in range(2))
        self.asking.bind((context.address, 0))
        self.asking.settimeout(0.2)
        self.answering.bind((context.address, context.port))
        self.server = threading.Thread(target=self.answer, daemon=True)
        self.server.start()

    def classify(self, mail):
        digest = digest_of(mail.raw)
        self.table.add(digest, "seen")
        events = self.table.like(digest) + self.ask(digest)
        if events["ham"] > events["spam"]:
            return "ham", 0
        score = max(events["spam"] / self.reports, events["seen"] / self.bulk)
        return "spam" if score >= 1 else "ham", score

    def learn(self, mail, label):
        self.table.add(digest_of(mail.raw), "spam" if label == "spam" else "ham")

    def ask(self, digest):
        """Wait for every answer: that is what keeps a run exact. The filter's time-out ends the wait."""
        self.questions += 1
        question = json.dumps([self.questions, digest]).encode()
        events, silent = Counter(), set(self.peers)
        while silent:
            for peer in silent:
                self.asking.sendto(question, peer)
            try:
                while silent:
                    answer, peer = self.asking.recvfrom(2048)
                    if peer[:2] in silent:
                        number, counts = json.loads(answer)
                        if number == self.questions:
                            silent.remove(peer[:2])
                            events.update(counts)
            except TimeoutError:
                pass
        return events

    def answer(self):
        while True:
            question, peer = self.answering.recvfrom(2048)
            if peer is None:  # closed
                return
            if peer[0] in self.listed:
                try:
                    number, digest = json.loads(question)
                    self.answering.sendto(json.dumps([number, self.table.like(digest)]).encode(), peer)
                except (ValueError, TypeError, RuntimeError):  # not a question, or one whose asker has gone on
                    pass

    def close(self):
        try:
            self.answering.shutdown(socket.SHUT_RD)
        except OSError:  # Linux says that it is not connected, and wakes its reader all the same
            self.server.join()
        self.answering.close()
        self.asking.close()
