"""Annotation platforms' exports. A platform's importer is a subclass of `Platform`."""

from labelstore.importers.platforms.platform import Platform
from labelstore.plugins import Registry

# A file goes to the first importer that recognises it. Outside packages come after these.
IMPORTERS: Registry[type[Platform]] = Registry(
    "importers",
    "a platform",
    {
        "zooniverse": "labelstore.importers.platforms.zooniverse:Zooniverse",
        "mturk": "labelstore.importers.platforms.mturk:MTurk",
        "toloka": "labelstore.importers.platforms.toloka:Toloka",
        "appen": "labelstore.importers.platforms.appen:Appen",
        "prodigy": "labelstore.importers.platforms.prodigy:Prodigy",
        "sagemaker": "labelstore.importers.platforms.sagemaker:SageMaker",
        "doccano": "labelstore.importers.platforms.doccano:Doccano",
        "label-studio": "labelstore.importers.platforms.label_studio:LabelStudio",
    },
)
