"""The `scoring` section."""

from antilab.settings.base import Section


class Scoring(Section):
    pass
