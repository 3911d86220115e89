"""A transcription is exported as it is stored, and also in PyLaia's format."""

from labelstore.plugins import Registry
from labelstore.protocols.exports import Exports, LabelStudioControl


class TextExports(Exports):
    formats = Registry(
        "text_formats",
        "a format for text labels",
        {"pylaia": "labelstore.kinds.texts.pylaia_format:FORMAT"},
    )
    crowd_kit_column = "text"

    def label_studio_control(self, classes: list[str]) -> LabelStudioControl:
        return super().label_studio_control(classes)._replace(heading="Or another text")
