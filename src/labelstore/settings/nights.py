"""What runs unattended, when, and where."""

from labelstore.settings.section import Section


class NightSettings(Section):
    pass
