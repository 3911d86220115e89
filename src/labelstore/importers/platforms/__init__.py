"""Annotation platforms' exports. A new platform is a subclass of `Platform`, listed here."""

from labelstore.importers.platforms.appen import Appen
from labelstore.importers.platforms.doccano import Doccano
from labelstore.importers.platforms.label_studio import LabelStudio, LabelStudioFlat
from labelstore.importers.platforms.mturk import MTurk
from labelstore.importers.platforms.platform import Platform
from labelstore.importers.platforms.prodigy import Prodigy
from labelstore.importers.platforms.sagemaker import SageMaker, SageMakerWorkers
from labelstore.importers.platforms.toloka import Toloka
from labelstore.importers.platforms.zooniverse import Zooniverse

__all__ = ["PLATFORMS", "Platform"]

PLATFORMS: tuple[type[Platform], ...] = (
    Zooniverse,
    MTurk,
    Toloka,
    Appen,
    Prodigy,
    SageMaker,
    SageMakerWorkers,
    Doccano,
    LabelStudio,
    LabelStudioFlat,
)
