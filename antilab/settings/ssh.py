"""The `ssh` section."""

from antilab.settings.base import Section, key


class Ssh(Section):
    identity: str | None = key(None, "Private key file; null: as ssh would.")
    known_hosts: str | None = key(None, "File of trusted host keys; null: as ssh would.")
    config: str | None = key(None, "File to read in place of ~/.ssh/config; null: as ssh would.")
    directory: str = key("~/.antilab", "Folder on each machine that holds all that antilab puts there.")
