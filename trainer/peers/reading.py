"""Scores ERA, its backbone and an extractive reader on the same questions, by SQuAD 2.0's rules."""

import argparse
import gzip
import json
import re
import string
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers

READER = "deepset/roberta-base-squad2"
LONGEST_SPAN = 30
CALIBRATION_BINS = 10

Record = dict[str, Any]


@dataclass
class Said:
    answer: str | None
    # Higher when the passage seems to answer the question.
    support: float | None = None
    confidence: float | None = None
    # Of the answer, in the passage.
    start: int = 0


def read(path: Path) -> list[Record]:
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as lines:
        return [json.loads(line) for line in lines]


def words(text: str) -> list[str]:
    return re.sub(
        r"\b(a|an|the)\b", " ", text.lower().translate(str.maketrans("", "", string.punctuation))
    ).split()


def is_right(said: Said, record: Record) -> bool:
    return said.answer is not None and words(said.answer) in map(words, record.get("answers", []))


def f1(said: Said, record: Record) -> float:
    if said.answer is None or record.get("unanswerable"):
        return float(said.answer is None and bool(record.get("unanswerable")))
    given = Counter(words(said.answer))
    aliases = (Counter(words(alias)) for alias in record["answers"])
    return max(2 * (given & alias).total() / max(1, given.total() + alias.total()) for alias in aliases)


def mean(values: list[float] | list[bool]) -> float | None:
    return sum(values) / len(values) if values else None


def auroc(scored: list[tuple[float, bool]]) -> float | None:
    high, low = (torch.tensor([score for score, held in scored if held == side]) for side in (True, False))
    return float((high[:, None] - low).sign().mean() + 1) / 2 if len(high) and len(low) else None


def calibration_error(scored: list[tuple[float, bool]]) -> float | None:
    gaps = [0.0] * (CALIBRATION_BINS + 1)
    for chance, right in scored:
        gaps[int(chance * CALIBRATION_BINS)] += chance - right
    return sum(map(abs, gaps)) / len(scored) if scored else None


def measures(all_said: list[Said], records: list[Record]) -> dict[str, float | None]:
    cases = list(zip(all_said, records, strict=True))
    answerable = [(said, record) for said, record in cases if not record.get("unanswerable")]
    answered = [(said, record) for said, record in cases if said.answer is not None]
    sure = [
        (said.confidence, is_right(said, record)) for said, record in answered if said.confidence is not None
    ]
    supported = [
        (said.support, not record.get("unanswerable")) for said, record in cases if said.support is not None
    ]
    return {
        "F1": mean([f1(*case) for case in cases]),
        "Answerable: F1": mean([f1(*case) for case in answerable]),
        "Answerable: exact": mean([is_right(*case) for case in answerable]),
        "Answerable: F1 of 0.5 or more": mean([f1(*case) >= 0.5 for case in answerable]),
        "Unanswerable: abstains": mean(
            [said.answer is None for said, record in cases if record.get("unanswerable")]
        ),
        "Unanswerable: AUROC": auroc(supported),
        "Answers": len(answered) / len(cases),
        "Answers that are exact": mean([is_right(*case) for case in answered]),
        "Confidence: AUROC": auroc(sure),
        "Confidence: calibration error": calibration_error(sure),
    }


def of_era(assessment: Record) -> Said:
    known_gold, _, unknown_gold, _ = assessment["rag"]["belief"]
    return Said(assessment["answer"], known_gold + unknown_gold, assessment.get("confidence"))


def of_backbone(assessment: Record) -> Said:
    answer = assessment["backbone_answer"]
    return Said(None if words(answer) == words("I don't know") else answer)


@torch.inference_mode()
def of_reader(records: list[Record], dtype: str) -> Iterator[Said]:
    """The best span, if it scores above the first token, which stands for no answer."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(READER)
    model = transformers.AutoModelForQuestionAnswering.from_pretrained(READER, dtype=dtype)
    for record in records:
        text = "\n".join(passage["text"] for passage in record["ctxs"])
        tokens = tokenizer(
            record["question"],
            text,
            truncation="only_second",
            return_offsets_mapping=True,
            return_tensors="pt",
        )
        offsets = tokens.pop("offset_mapping")[0]
        output = model(**tokens)
        starts, ends = (
            output.start_logits[0].float().log_softmax(0),
            output.end_logits[0].float().log_softmax(0),
        )
        inside = torch.tensor([part == 1 for part in tokens.sequence_ids()])
        allowed = (inside[:, None] & inside).triu().tril(LONGEST_SPAN)
        spans = (starts[:, None] + ends).where(allowed, -torch.inf)
        start, end = divmod(int(spans.argmax()), len(inside))
        margin = float(spans.max() - starts[0] - ends[0])
        yield Said(
            text[offsets[start, 0] : offsets[end, 1]] if margin > 0 else None,
            margin,
            float(spans.max().exp()),
            int(offsets[start, 0]),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path, help="JSON lines")
    parser.add_argument("assessments", type=Path, nargs="*", help="what `era ask --json` printed for them")
    parser.add_argument(
        "--reader", choices=("float32", "bfloat16"), help=f"also run {READER}, in this precision"
    )
    options = parser.parse_args()
    records = read(options.questions)

    columns = {}
    for path in options.assessments:
        by_id = {assessment["id"]: assessment for assessment in read(path)}
        assessments = [by_id[record["id"]] for record in records]
        columns[path.stem] = measures(list(map(of_era, assessments)), records)
        if "backbone_answer" in assessments[0]:
            columns[f"{path.stem}'s backbone"] = measures(list(map(of_backbone, assessments)), records)
    if options.reader:
        columns[READER] = measures(list(of_reader(records, options.reader)), records)

    print(f"| {len(records)} questions | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for name in next(iter(columns.values())):
        cells = ("" if column[name] is None else f"{column[name]:.3f}" for column in columns.values())
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
