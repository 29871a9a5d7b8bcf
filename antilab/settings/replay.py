"""The `replay` section."""

from antilab.settings.base import Section


class Replay(Section):
    pass
