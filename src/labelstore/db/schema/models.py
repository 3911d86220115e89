"""Trainings, their predictions and metrics, comparisons and flags."""

from sqlalchemy import BigInteger, Boolean, Double, Integer, String

from labelstore.db.schema import table

trainings = table(
    "_trainings",
    "task_id",
    "run_id",
    "scheme_id",
    model=String,
    main=String,
    promoted=Boolean,
    verdict=String,
    pruned=Boolean,
)
weight_files = table(
    "_weight_files", "task_id", "run_id", name=String, hash=String, size=BigInteger, lost=Boolean
)
predictions = table(
    "_predictions",
    "task_id",
    "run_id",
    "item_id",
    model=String,
    value_id=Integer,
    confidence=Double,
    entropy=Double,
    out_of_fold=Boolean,
)
probabilities = table(
    "_probabilities",
    "task_id",
    "run_id",
    "item_id",
    model=String,
    value_id=Integer,
    probability=Double,
)
prediction_details = table(
    "_prediction_details",
    "task_id",
    "run_id",
    "item_id",
    model=String,
    name=String,
    text=String,
    value=Double,
)
metrics = table(
    "_metrics",
    "task_id",
    "run_id",
    model=String,
    split=String,
    reference=String,
    value_id=Integer,
    metric=String,
    value=Double,
)
near_duplicates = table("_near_duplicates", "task_id", "item_id", "other_item_id", distance=Double)
trials = table(
    "_trials",
    "task_id",
    "run_id",
    "position",
    alternative=String,
    seed=Integer,
    n_train=Integer,
    split=String,
    reference=String,
    metric=String,
    value=Double,
)
flags = table(
    "_flags",
    "task_id",
    "item_id",
    reason=String,
    score=Double,
    suggestion_id=Integer,
    raised=Boolean,
    first_run_id=Integer,
)
flag_events = table(
    "_flag_events",
    "task_id",
    "run_id",
    "item_id",
    event=String,
    reason=String,
    score=Double,
    suggestion_id=Integer,
)
