"""An SMTP proxy that tags mail and passes it on. Given a label, it learns its standard input instead.

To reject a message, answer 550; to defer it, 451; to drop it, answer 250 and do not pass it on.
"""

import os
import re
import smtplib
import socketserver
import sys

from judge import Judge


class Proxy(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        envelope = []
        for line in self.rfile:
            verb = line[:4].upper()
            if verb == b"QUIT":
                return
            if verb in (b"MAIL", b"RCPT"):
                envelope.append(re.search(r"<(.*)>", line.decode())[1])
            elif verb == b"DATA":
                self.wfile.write(b"354 go on\r\n")
                self.pass_on(envelope[0], envelope[1:], b"".join(self.lines()))
                envelope = []
            self.wfile.write(b"250 ok\r\n")

    def lines(self):
        for line in self.rfile:
            if line == b".\r\n":
                return
            yield line.removeprefix(b".")

    def pass_on(self, sender, recipients, message):
        label, score = judge.classify(message.replace(b"\r\n", b"\n"))
        tag = f"X-Spam-Status: {'Yes' if label == 'spam' else 'No'}, score={score}\r\n".encode()
        with smtplib.SMTP("127.0.0.1", int(os.environ["ANTILAB_RETURN_PORT"]), "localhost") as next_hop:
            next_hop.sendmail(sender, recipients, tag + message)


judge = Judge()
if sys.argv[1:]:
    judge.learn(sys.stdin.buffer.read(), sys.argv[1])
else:
    socketserver.TCPServer.allow_reuse_address = True
    socketserver.TCPServer(("127.0.0.1", int(os.environ["ANTILAB_PORT"])), Proxy).serve_forever()
