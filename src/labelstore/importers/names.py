"""The names that people give their columns."""

import re
import unicodedata
from collections.abc import Iterable

# Each role has tiers of names. A column in an earlier tier wins; two in one tier are ambiguous.
_SYNONYMS = {
    "item": (
        "item",
        "itemid itemname",
        "taskid subjectid subjectids subject exampleid example instanceid instance sampleid "
        "unitid imageid imgid docid documentid tweetid textid sentenceid lineid objectid",
        "task questionid",
        "filename file imagename",
        "id",
        "image img imageurl imagepath url path question sample object unit document doc",
    ),
    "annotator": (
        "annotator",
        "annotatorid workerid raterid coderid labelerid labellerid userid volunteerid judgeid "
        "contributorid performerid reviewerid participantid transcriberid",
        "worker rater coder labeler labeller user username volunteer judge contributor performer "
        "annotatorname transcriber turker",
        "reviewer participant person expert observer",
    ),
    "label": (
        "label",
        "labels",
        "answer annotation response vote choice judgment judgement rating classification",
        "class classname category tag tags",
    ),
    "transcription": ("transcription transcript",),
    "text": ("text", "sentence tweet tweettext content body"),
    "image": ("image", "imageurl imagepath img"),
    "time": (
        "timestamp",
        "createdat annotatedat submittedat labeledat labelledat votedat submittime datetime",
        "time",
        "date created",
    ),
    "platform_id": ("platformid", "annotationid classificationid voteid judgmentid"),
    "gold": ("gold", "goldlabel goldanswer truth groundtruth truelabel", "goldstandard"),
    "uncertain": ("uncertain unsure",),
    "count": ("count votes votecount",),
}
_ROLE = {
    name: role for role, tiers in reversed(_SYNONYMS.items()) for name in " ".join(tiers).split()
}


def key(name: str) -> str:
    """A name without its case, blanks and punctuation: `Worker ID` matches `worker_id`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def words(name: str) -> list[str]:
    """The lower-case words of a name, split at punctuation, digits and camel case."""
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def role_of(name: str) -> str | None:
    return _ROLE.get(key(name))


def best_named(role: str, names: Iterable[str]) -> list[str]:
    """The names that fit a role best. A role without synonyms stands for itself."""
    keys = {name: key(name) for name in names}
    for tier in _SYNONYMS.get(role, (key(role),)):
        if found := [name for name in keys if keys[name] in tier.split()]:
            return found
    return []


def listed(names: Iterable[str], most: int = 20) -> str:
    """Names for a message."""
    quoted = [shown(name) for name in names]
    more = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def shown(text: str) -> str:
    """A user's text for a message: quoted, on one line, and short."""
    return repr(text if len(text) <= 80 else text[:77] + "...")
