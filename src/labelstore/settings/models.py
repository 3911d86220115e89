"""Which models a task trains, and how it flags labels."""

from labelstore.settings.section import Section


class ModelSettings(Section):
    pass
