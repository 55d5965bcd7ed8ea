"""Counts how often `evidence` is the sentence that answers, where a right answer occurs more than once.

The questions do not say where their answer is.
So the extractive reader's place stands for it, where that reader is exactly right.
"""

import argparse
import re
from pathlib import Path

from reading import Record, is_right, of_era, of_reader, read


def has_a_choice(assessment: Record, record: Record) -> bool:
    evidence = assessment["evidence"]
    if evidence is None or not is_right(of_era(assessment), record):
        return False
    (passage,) = record["ctxs"]
    places = re.finditer(rf"(?<!\w){re.escape(assessment['answer'])}(?!\w)", passage["text"], re.IGNORECASE)
    return any(not evidence["start"] <= place.start() < evidence["end"] for place in places)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path, help="JSON lines, with one passage each")
    parser.add_argument("assessments", type=Path, nargs="+", help="what `era ask --json` printed for them")
    options = parser.parse_args()
    records = {record["id"]: record for record in read(options.questions)}
    for path in options.assessments:
        cases = [(one, records[one["id"]]) for one in read(path) if has_a_choice(one, records[one["id"]])]
        located = zip(cases, of_reader([record for _, record in cases], "bfloat16"), strict=True)
        hits = [
            one["evidence"]["start"] <= said.start < one["evidence"]["end"]
            for (one, record), said in located
            if is_right(said, record)
        ]
        print(
            f"{path.stem}: {sum(hits)} of {len(hits)}. The reader is wrong on {len(cases) - len(hits)} more"
        )


if __name__ == "__main__":
    main()
