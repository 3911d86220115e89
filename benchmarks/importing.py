"""How fast `labelstore import` takes each format, as a whole process, on simulated exports.

python benchmarks/importing.py             # about 90 seconds
python benchmarks/importing.py --gigabyte  # also 1 GB of Label Studio and of Zooniverse
"""

import argparse
import csv
import json
import random
import shutil
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

from harness import LABELSTORE, print_table, process_cost

START = datetime(2024, 1, 1)
VOTES_PER_ITEM = 5


def votes(count):
    """(number, item, annotator, label, time) for each vote."""
    rng = random.Random(0)
    for number in range(count):
        time = START + timedelta(seconds=number)
        yield number, number // VOTES_PER_ITEM, rng.randrange(4000), rng.randrange(24), time


def write_long_csv(file, count):
    file.write("item,annotator,label\n")
    file.writelines(f"item_{i},user_{who},class_{label}\n" for _, i, who, label, _ in votes(count))


def write_json_lines(file, count):
    line = '{{"item": "item_{1}", "annotator": "user_{2}", "label": "class_{3}"}}\n'
    file.writelines(line.format(*vote) for vote in votes(count))


def write_label_studio(file, count):
    annotations = []
    for number, item, who, label, time in votes(count):
        choice = {
            "id": f"r{number:09}",
            "type": "choices",
            "value": {"choices": [f"class_{label}"]},
        }
        choice |= {"origin": "manual", "to_name": "image", "from_name": "species"}
        stamp = f"{time.isoformat()}.123456Z"
        annotation = {"id": number, "completed_by": who + 1, "result": [choice]}
        annotation |= {"was_cancelled": False, "ground_truth": False, "created_at": stamp}
        annotation |= {"updated_at": stamp, "draft_created_at": None, "lead_time": 5.25}
        annotation |= {"prediction": {}, "result_count": 1, "unique_id": f"{number:036}"}
        annotation |= {"import_id": None, "last_action": None, "task": item, "project": 1}
        annotation |= {"updated_by": who + 1, "parent_prediction": None, "parent_annotation": None}
        annotations.append(annotation)
        if len(annotations) == VOTES_PER_ITEM:
            task = {"id": item, "annotations": annotations, "drafts": [], "predictions": []}
            task |= {"data": {"image": f"/data/upload/1/{item:08x}-photo.jpg"}, "meta": {}}
            task |= {"created_at": stamp, "updated_at": stamp, "inner_id": item, "project": 1}
            file.write(("," if item else "[") + json.dumps(task, separators=(",", ":")))
            annotations = []
    file.write("]")


def write_zooniverse(file, count):
    writer = csv.writer(file, lineterminator="\n")
    file.write(
        "classification_id,user_name,user_id,user_ip,workflow_id,workflow_name,workflow_version,"
        "created_at,gold_standard,expert,metadata,annotations,subject_data,subject_ids\n"
    )
    metadata = {"source": "api", "session": "f" * 64, "viewport": {"width": 1710, "height": 948}}
    metadata |= {"started_at": START.isoformat(), "finished_at": START.isoformat()}
    metadata |= {"user_agent": "Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101 Firefox/128.0"}
    metadata |= {"utc_offset": "18000", "live_project": True, "user_language": "en"}
    metadata |= {"subject_dimensions": [{"clientWidth": 800, "naturalWidth": 1600}]}
    metadata = json.dumps(metadata, separators=(",", ":"))
    for number, item, who, label, time in votes(count):
        answer = f'[{{"task":"T0","task_label":"Which animal is this?","value":"class_{label}"}}]'
        subject = f'{{"{item}":{{"retired":null,"Filename":"photo_{item}.jpg","site":"north"}}}}'
        person = [number, f"user_{who}", who, f"{who:020}"]
        workflow = [7, "Animals", "3.1", f"{time} UTC", "", ""]
        writer.writerow([*person, *workflow, metadata, answer, subject, item])


def measure(folder, name, write, count):
    path, store = folder / "export", folder / "store"
    with path.open("w", encoding="utf-8") as file:
        write(file, count)
    cost = process_cost(*LABELSTORE, "--store", store, "import", path)
    shutil.rmtree(store)
    size, rate = path.stat().st_size / 1e6, count / cost.seconds
    return (
        name,
        f"{count:,}",
        f"{size:,.0f}",
        f"{cost.seconds:.1f}",
        f"{rate:,.0f}",
        f"{cost.peak_mb:,.0f}",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--gigabyte", action="store_true", help="add the 1 GB files")
    gigabyte = parser.parse_args().gigabyte
    cases = [("long CSV", write_long_csv, 4_000_000), ("JSON Lines", write_json_lines, 2_000_000)]
    for name, write, count_in_1_gb in [
        ("Label Studio JSON", write_label_studio, 1_700_000),
        ("Zooniverse CSV", write_zooniverse, 1_450_000),
    ]:
        cases += [
            (name, write, count) for count in [400_000, 800_000, count_in_1_gb][: 2 + gigabyte]
        ]
    with tempfile.TemporaryDirectory() as folder:
        rows = [measure(Path(folder), *case) for case in cases]
    print_table(["Format", "Annotations", "MB", "Seconds", "Annotations/s", "Peak MB"], rows)


if __name__ == "__main__":
    main()
