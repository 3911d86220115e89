"""How a task's votes become labels, and its labels become splits."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from labelstore.settings.section import Section

Split = Literal["train", "val", "test"]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0, lt=2**31)]
Ratio = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class LabelSettings(Section):
    method: str = Field("auto", description="The consensus method.")
    min_agreement: Share | dict[Split, Share] = Field(
        0.0, description="Leave out items that agree less: 0.8, or { train = 0.8 }. 0 is no filter."
    )
    min_votes: Count | dict[Split, Count] = Field(
        0, description="Leave out items with fewer votes: 3, or { train = 3 }."
    )
    labels: str = Field(
        "consensus",
        description="What `train` holds: consensus, nda, assisted, votes, all-votes, random or "
        "weighted; for transcriptions also rasa, rover or everything.",
    )
    split: Literal["hash", "agreement", "agreement-control"] = Field(
        "hash",
        description="How items get their split: hash; for transcriptions also agreement, or "
        "agreement-control (random, with the agreement split's sizes).",
    )
    split_seed: Count = Field(0, description="Another seed starts another split scheme.")
    split_ratios: tuple[Ratio, Ratio, Ratio] = Field(
        (80, 10, 10), description="The sizes of train, val and test under the hash split."
    )
    count_machine_votes: bool = Field(False, description="Count machines' votes like people's.")
    count_uncertain_votes: bool = Field(True, description="Count votes marked as uncertain.")
    fold_case: bool = Field(False, description="Transcriptions: compare them without case.")
    fold_punctuation: bool = Field(
        False, description="Transcriptions: compare them without punctuation."
    )

    @field_validator("split_ratios")
    @classmethod
    def _leave_something_to_train_on(cls, ratios: tuple[float, ...]) -> tuple[float, ...]:
        if not ratios[0]:
            raise ValueError("the first ratio, for train, must be above 0")
        return ratios

    @property
    def comparison(self) -> dict[str, Any]:
        """The settings that `Kind.same` may read, as fields of MethodOptions, unless default."""
        return self.model_dump(include={"fold_case", "fold_punctuation"}, exclude_defaults=True)

    def least(self, setting: Literal["min_agreement", "min_votes"], split: str) -> float:
        """A filter's threshold for one split."""
        value: float | dict[str, float] = getattr(self, setting)
        return value.get(split, 0) if isinstance(value, dict) else value
