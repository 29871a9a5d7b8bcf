"""The users, outsiders and bots of one machine, as SMTP clients."""

import smtplib
import socket

from antilab.filters.contract import Mail


class Senders:
    """They share one connection to each server. XCLIENT tells the server which of them is speaking."""

    def __init__(self, address: str) -> None:
        self._address = address
        self._clients: dict[tuple[str, int], smtplib.SMTP] = {}

    def send(self, server: tuple[str, int], mail: Mail) -> str:
        """The server's last reply, or else what went wrong."""
        try:
            if server not in self._clients:
                self._clients[server] = smtplib.SMTP(*server, "sender.test", source_address=(self._address, 0))
                self._clients[server].sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            client = self._clients[server]
            client.docmd("XCLIENT", f"ADDR={mail.client_ip} NAME={mail.helo}")
            client.docmd("EHLO", mail.helo)
            client.send(f"MAIL FROM:<{mail.sender}> BODY=8BITMIME\r\nRCPT TO:<{mail.recipient}>\r\nDATA\r\n")
            for _ in range(3):
                code, text = client.getreply()
                if code >= 400:
                    return f"{code} {text!r}"
            client.send(mail.raw.replace(b"\n", b"\r\n").replace(b"\n.", b"\n..") + b".\r\n")
            code, text = client.getreply()
            return f"{code} {text!r}"
        except OSError as error:
            return f"error {error}"
