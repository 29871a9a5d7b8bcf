"""The `gateway` section."""

from antilab.settings.base import Section, key


class Gateway(Section):
    listen: str = key("127.0.0.1:2525", "Address and port on which mail is accepted.")
    domains: tuple[str, ...] = key((), "Domains whose mail is accepted.")
    forward: str | None = key(None, "host:port of the real mail system; null: only take copies.")
