"""How a task's images and texts are encoded."""

from typing import Literal

from pydantic import Field

from labelstore.settings.section import Section

IMAGE_ENCODER = "facebook/dinov2-small"
TEXT_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class ContentSettings(Section):
    content: Literal["auto", "features", "images", "texts"] = Field(
        "auto", description="What models read, where several are attached: features, images, texts."
    )
    image_encoder: str = Field(
        IMAGE_ENCODER,
        min_length=1,
        description="A model on the Hugging Face Hub (name or name@revision), or a folder.",
    )
    image_side: int | None = Field(
        None,
        ge=28,
        le=1024,
        description="Encode images at this many pixels a side. Half the side is 4 times as fast.",
        examples=[112],
    )
    text_encoder: str = Field(
        TEXT_ENCODER, min_length=1, description="The same, for attached texts and for rasa."
    )
