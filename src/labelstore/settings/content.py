"""How a task's images and texts are encoded."""

from labelstore.settings.section import Section


class ContentSettings(Section):
    pass
