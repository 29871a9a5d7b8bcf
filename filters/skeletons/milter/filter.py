"""A milter that tags mail. Given a label, it learns its standard input instead.

To reject a message, end with the reply b"r" in place of b"a"; to defer it, b"t"; to drop it, b"d".
"""

import os
import socketserver
import struct
import sys

from judge import Judge


class Milter(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        message = b""
        while size := int.from_bytes(self.rfile.read(4), "big"):
            command, data = self.rfile.read(1), self.rfile.read(size - 1)
            if command == b"O":  # version 6; it adds headers; it wants to be sent everything
                self.reply(b"O", struct.pack("!III", 6, 1, 0))
            elif command == b"E":  # the end of the message
                label, score = judge.classify(message.replace(b"\r\n", b"\n"))
                self.reply(b"h", f"X-Spam-Status\0{'Yes' if label == 'spam' else 'No'}, score={score}\0".encode())
                self.reply(b"a")
            elif command not in b"ADQ":  # abort, macros and quit get no reply
                if command == b"L":  # a header
                    message += data.replace(b"\0", b": ", 1).replace(b"\0", b"\n")
                elif command in b"NB":  # the end of the headers; a piece of the body
                    message += data or b"\n"
                self.reply(b"c")

    def reply(self, letter, data=b""):
        self.wfile.write(struct.pack("!I", len(data) + 1) + letter + data)


judge = Judge()
if sys.argv[1:]:
    judge.learn(sys.stdin.buffer.read(), sys.argv[1])
else:
    socketserver.TCPServer.allow_reuse_address = True
    socketserver.TCPServer(("127.0.0.1", int(os.environ["ANTILAB_PORT"])), Milter).serve_forever()
