"""Records shaped as annotation platforms export them."""

import json

ZOONIVERSE_HEADER = [
    *("classification_id", "user_name", "workflow_id", "workflow_version", "created_at"),
    *("gold_standard", "annotations", "subject_data", "subject_ids"),
]


def result(question, control="choices", id=None, **value):
    return {"id": id or question, "from_name": question, "type": control, "value": value}


def annotation(id, who, *results, **more):
    """A Label Studio annotation. A string among `results` is a choice for the question `pet`."""
    results = [result("pet", choices=[r]) if isinstance(r, str) else r for r in results]
    return {"id": id, "completed_by": who, "result": results, **more}


def task(id, *annotations, **more):
    return {"id": id, "data": {"text": f"Text {id}"}, "annotations": list(annotations), **more}


def classification(id, who, subject, workflow="7@3", gold="", **values):
    """A row of a Zooniverse export, with each keyword a task and its value."""
    tasks = [{"task": k, "task_label": f"About {k}?", "value": v} for k, v in values.items()]
    data = {subject: {"retired": None, "Filename": f"{subject}.jpg"}}
    workflow, version = workflow.split("@")
    time = "2024-01-01 10:00:00 UTC"
    return [
        id,
        who,
        workflow,
        f"{version}.1",
        time,
        gold,
        json.dumps(tasks),
        json.dumps(data),
        subject,
    ]
