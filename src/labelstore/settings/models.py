"""Which models a task trains, and how it flags labels."""

from typing import Literal

from pydantic import Field

from labelstore.settings.section import Section


class TrainSettings(Section):
    model: str = Field(
        "auto",
        description="auto (heads on features or embeddings; for transcriptions the recogniser), "
        "resnet, crnn, or your own torch module or scikit-learn classifier as package.module:name.",
    )
    model_size: Literal["auto", "paper", "small", "tiny"] = Field(
        "auto", description="For resnet and crnn: paper, small or tiny. auto is paper on a GPU."
    )
    epochs: int | None = Field(
        None, ge=1, description="The most epochs that a network trains for.", examples=[30]
    )
    folds: int = Field(
        5,
        ge=1,
        le=20,
        description="Cross-fitting trains this many models. With 1, no model can check `train`.",
    )
    ensemble: Literal["auto", "mean", "logistic", "knn"] = Field(
        "auto", description="How models combine: mean, logistic or knn. auto chooses on `val`."
    )
    model_seed: int = Field(0, ge=0, lt=2**31, description="The seed of training.")
    head_items: int = Field(
        100_000,
        ge=100,
        description="Heads and stacks learn from a fixed sample of a `train` larger than this.",
    )


class ModelSettings(TrainSettings):
    keep_models: int = Field(
        3, ge=1, description="Keep the weights and predictions of this many trainings."
    )
    promote: Literal["unless-worse", "always"] = Field(
        "unless-worse",
        description="Use a new model unless it is clearly worse on `val` than the last, or always.",
    )
    flag_method: Literal["auto", "confident-learning", "crowdlab"] = Field(
        "auto",
        description="What finds suspects: auto, or cleanlab's confident-learning or crowdlab.",
    )
    min_suspicion: float = Field(
        0.5, gt=0, le=1, description="Flag a label that is at least this likely to be wrong."
    )
    many_votes: int = Field(
        5, ge=2, description="An item with this many votes and no clear majority is ambiguous."
    )
