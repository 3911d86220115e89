"""The permanent records: tasks, annotations, gold, decisions, splits, history and runs."""

from sqlalchemy import BigInteger, Boolean, DateTime, Double, Integer, String

from labelstore.db.schema import table

tasks = table(
    "_tasks",
    "task_id",
    name=String,
    kind=String,
    classes_closed=Boolean,
    scheme_id=Integer,
    import_memory=String,
    labels=String,
    count_machine_votes=Boolean,
    count_uncertain_votes=Boolean,
    min_agreement_train=Double,
    min_agreement_val=Double,
    min_agreement_test=Double,
    min_votes_train=Integer,
    min_votes_val=Integer,
    min_votes_test=Integer,
    comparison=String,
)
events = table("_events", "revision", "task_id", kind=String, detail=String, happened_at=DateTime)
items = table(
    "_items",
    "task_id",
    "item_id",
    name=String,
    name_key=BigInteger,
    attached=Boolean,
    retired=Boolean,
)
annotators = table(
    "_annotators", "task_id", "annotator_id", name=String, name_key=BigInteger, forgotten=Boolean
)
values = table("_values", "task_id", "value_id", label=String, original=String, edited_in=Integer)
classes = table(
    "_classes",
    "task_id",
    "class_number",
    "value_id",
    names=String,
    rank=Double,
    merged_into=Integer,
)
class_edits = table("_class_edits", "task_id", "revision", replaced=String, undone_in=Integer)
batches = table(
    "_batches",
    "task_id",
    "batch_id",
    "revision",
    format=String,
    digest=String,
    n_added=BigInteger,
    n_old=BigInteger,
    undone_in=Integer,
)
annotations = table(
    "_annotations",
    "task_id",
    "batch_id",
    "item_id",
    annotation_id=BigInteger,
    annotator_id=Integer,
    value_id=Integer,
    raw=String,
    file_row=BigInteger,
    made_at=DateTime,
    platform_id=String,
    machine=Boolean,
    uncertain=Boolean,
    rejected=String,
)
exclusions = table("_exclusions", "task_id", "item_id", annotation_id=BigInteger, reason=String)
bans = table("_bans", "task_id", "revision", "annotator_id", banned=Boolean)
gold = table("_gold", "task_id", "batch_id", "item_id", value_id=Integer, repeats_batch_id=Integer)
decisions = table(
    "_decisions",
    "task_id",
    "revision",
    "item_id",
    action=String,
    value_id=Integer,
    removed=Boolean,
    reviewer=String,
    note=String,
)
item_groups = table("_item_groups", "task_id", "item_id", group_name=String, split=String)
schemes = table("_schemes", "task_id", "scheme_id", name=String, rule=String)
splits = table("_splits", "task_id", "scheme_id", "item_id", split=String)
label_history = table(
    "_label_history",
    "task_id",
    "revision",
    "item_id",
    old_label=String,
    new_label=String,
    cause=String,
    run_id=Integer,
)
runs = table(
    "_runs",
    "run_id",
    "task_id",
    step=String,
    outcome=String,
    started_at=DateTime,
    finished_at=DateTime,
    labels_revision=Integer,
    inputs=String,
    settings=String,
    versions=String,
    summary=String,
    error=String,
)
