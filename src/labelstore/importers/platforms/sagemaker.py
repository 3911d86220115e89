"""SageMaker Ground Truth: output manifests, and the workers' answers sent for consolidation."""

from collections.abc import Iterator

import orjson

from labelstore.importers.platforms.platform import (
    MultipleChoice,
    Platform,
    RawAnswer,
    Submission,
    Unusable,
    as_answer,
    form_answers,
    has_columns,
)
from labelstore.importers.tables.table import Record, Table

_METADATA = "-metadata"


class SageMaker(Platform):
    """A manifest holds each job's consolidated label, so a job counts as one annotator."""

    title = "SageMaker"
    item, annotator = "source-ref", "job-name"
    branches = True

    @classmethod
    def recognises(cls, table: Table) -> bool:
        has_source = has_columns(table, "source-ref") or has_columns(table, "source")
        return has_source and any(name.endswith(_METADATA) for name in table.header)

    @classmethod
    def variant(cls, table: Table) -> type[Platform]:
        return cls if cls.recognises(table) else SageMakerWorkers

    def submissions(self, record: Record) -> Iterator[Submission]:
        item = record.get("source-ref") or record["source"]
        fields = {name: value for name, value in record.items() if isinstance(value, str)}
        for name, metadata in record.items():
            if name.endswith(_METADATA):
                job = name.removesuffix(_METADATA)
                yield Submission(
                    item,
                    metadata.get("job-name", job).removeprefix("labeling-job/"),
                    {job: _answer(record.get(job), metadata)},
                    fields,
                    metadata.get("creation-date"),
                    rejected="failed" if "failure-reason" in metadata else None,
                    machine=metadata.get("human-annotated") == "no",
                )


def _answer(value: object, metadata: Record) -> RawAnswer:
    if "class-name" in metadata:
        return as_answer(metadata["class-name"])
    if isinstance(value, list) and "class-map" in metadata:
        return MultipleChoice(str(metadata["class-map"][str(number)]) for number in value)
    if "segmentation" in metadata.get("type", ""):
        return Unusable("masks")
    if isinstance(value, dict):
        return Unusable("boxes" if "image_size" in value else "spans or other marks")
    return as_answer(value)


class SageMakerWorkers(Platform):
    title = "SageMaker"
    item, annotator = "dataObject", "workerId"

    @classmethod
    def recognises(cls, table: Table) -> bool:
        return has_columns(table, "datasetObjectId", "annotations")

    def submissions(self, record: Record) -> Iterator[Submission]:
        data = record["dataObject"]
        for annotation in record["annotations"]:
            answers = form_answers(orjson.loads(annotation["annotationData"]["content"]))
            yield Submission(
                data.get("s3Uri") or data["content"], annotation["workerId"], answers, data
            )
