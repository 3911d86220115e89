"""What is derived from the votes."""

from sqlalchemy import BigInteger, Boolean, Double, Integer, String

from labelstore.db.schema import table

consensus = table(
    "_consensus",
    "task_id",
    "item_id",
    value_id=Integer,
    from_machine=Boolean,
    confidence=Double,
    is_tie=Boolean,
    n_votes=Integer,
    agreement=Double,
    agreement_all=Double,
    entropy=Double,
)
nda_counts = table("_nda_counts", "task_id", "item_id", "label_id", votes=Integer)
word_stats = table(
    "_word_stats",
    "task_id",
    "item_id",
    position=Integer,
    word=String,
    confidence=Double,
    alternatives=String,
)
annotator_weights = table(
    "_annotator_weights", "task_id", "annotator_id", weight=Double, counted_as_annotator_id=Integer
)
annotator_stats = table(
    "_annotator_stats",
    "task_id",
    "annotator_id",
    n_votes=BigInteger,
    n_compared=BigInteger,
    agreement=Double,
    agreement_low=Double,
    agreement_high=Double,
    gold_votes=BigInteger,
    gold_accuracy=Double,
    spam_score=Double,
    favoured_label_id=Integer,
    favour_ratio=Double,
    cer=Double,
    wer=Double,
)
confusion_counts = table(
    "_confusion_counts",
    "task_id",
    "annotator_id",
    others_label_id=Integer,
    given_label_id=Integer,
    votes=Double,
    share=Double,
)
pair_stats = table(
    "_pair_stats",
    "task_id",
    "annotator_id",
    "other_annotator_id",
    n_items=BigInteger,
    agreement=Double,
    kappa=Double,
)
class_stats = table("_class_stats", "task_id", "label_id", n_votes=BigInteger, agreement=Double)
task_stats = table(
    "_task_stats",
    "task_id",
    n_items=BigInteger,
    n_annotators=BigInteger,
    n_votes=BigInteger,
    raw_agreement=Double,
    alpha=Double,
    alpha_low=Double,
    alpha_high=Double,
    alpha_nominal=Double,
    alpha_ordinal=Double,
    alpha_interval=Double,
    fleiss_kappa=Double,
    gwet_ac1=Double,
    cer=Double,
    wer=Double,
    undefined_reason=String,
)
same_values = table("_same_values", "task_id", "value_id", "other_value_id")
method_labels = table("_method_labels", "task_id", "item_id", "value_id", method=String)
assessments = table(
    "_assessments",
    "task_id",
    "item_id",
    suspicion=Double,
    assisted_value_id=Integer,
    assisted_confidence=Double,
    vote_value=Double,
    unchecked_reason=String,
)
