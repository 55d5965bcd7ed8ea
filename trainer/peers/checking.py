"""Has an untrained model answer questions, and scores ERA's check of its responses beside three others."""

import argparse
import json
import re
from collections.abc import Iterator
from pathlib import Path

import torch
import transformers
from reading import Record, Said, auroc, f1, mean, read, words

RESPONDER = "HuggingFaceTB/SmolLM2-360M-Instruct"
ENTAILER = "facebook/bart-large-mnli"
BATCH = 16
CHANGED = "-changed"


def passage(record: Record) -> str:
    return "\n".join(one["text"] for one in record["ctxs"])


def holds(text: str, part: str) -> bool:
    return bool(words(part)) and f" {' '.join(words(part))} " in f" {' '.join(words(text))} "


def is_right(record: Record) -> bool:
    """It holds a right answer, or shares half of one. Every answer to an unanswerable question is wrong."""
    holds_one = any(holds(record["response"], alias) for alias in record["answers"])
    return holds_one or f1(Said(record["response"]), record) >= 0.5


def with_a_number_changed(record: Record) -> Iterator[Record]:
    """If the response is right, and the right answer has that number."""
    numbers = [
        n for n in re.finditer(r"\d+", record["response"]) if any(n[0] in it for it in record["answers"])
    ]
    for number in numbers[: is_right(record)]:
        changed = (
            record["response"][: number.start()]
            + str(int(number[0]) + 1)
            + record["response"][number.end() :]
        )
        yield record | {"id": record["id"] + CHANGED, "response": changed}


@torch.inference_mode()
def respond(records: list[Record]) -> Iterator[Record]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(RESPONDER, padding_side="left")
    model = transformers.AutoModelForCausalLM.from_pretrained(RESPONDER, dtype="bfloat16")
    records = sorted(records, key=lambda record: len(passage(record)))
    for start in range(0, len(records), BATCH):
        batch = records[start : start + BATCH]
        asked = [f"{passage(one)}\n\nAnswer in a few words: {one['question']}" for one in batch]
        chats = [[{"role": "user", "content": text}] for text in asked]
        tokens = tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_tensors="pt"
        )
        output = model.generate(**tokens, max_new_tokens=24, return_dict_in_generate=True, output_scores=True)
        scores = model.compute_transition_scores(output.sequences, output.scores, normalize_logits=True)
        for record, said, steps in zip(batch, output.sequences[:, -scores.shape[1] :], scores, strict=True):
            length = int((said != tokenizer.eos_token_id).sum()) + 1
            text = tokenizer.decode(said, skip_special_tokens=True).strip()
            answered = record | {"response": text, "log_probability": float(steps[:length].mean())}
            yield from [answered, *with_a_number_changed(answered)]


@torch.inference_mode()
def entailment(records: list[Record]) -> Iterator[float]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(ENTAILER)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(ENTAILER, dtype="bfloat16")
    for record in records:
        claim = f"{record['question']} {record['response']}"
        tokens = tokenizer(passage(record), claim, truncation="only_first", return_tensors="pt")
        yield float(model(**tokens).logits[0].float().softmax(0)[model.config.label2id["entailment"]])


def score(records: list[Record], assessments: list[Path], with_entailer: bool) -> None:
    columns = {
        "its own log-probability": [record["log_probability"] for record in records],
        "occurs in the passage": [float(holds(passage(record), record["response"])) for record in records],
    }
    for path in assessments:
        by_id = {assessment["id"]: assessment["check"]["support"] for assessment in read(path)}
        columns[path.stem] = [by_id[record["id"]] for record in records]
    if with_entailer:
        columns[ENTAILER] = list(entailment(records))
    own = [record for record in records if not record["id"].endswith(CHANGED)]
    print(f"{len(own)} responses, {sum(map(is_right, own))} right; {len(records) - len(own)} changed")
    print(
        "| | AUROC | On answerable ones | Right: 0.5 or more | Wrong: under | Changed: under |\n"
        + "|---" * 6
        + "|"
    )
    for name, column in columns.items():
        changed = [
            value < 0.5 for value, one in zip(column, records, strict=True) if one["id"].endswith(CHANGED)
        ]
        cases = [
            (value, one)
            for value, one in zip(column, records, strict=True)
            if not one["id"].endswith(CHANGED)
        ]
        figures = [
            auroc([(value, is_right(one)) for value, one in cases]),
            auroc([(value, is_right(one)) for value, one in cases if one["answers"]]),
            mean([value >= 0.5 for value, one in cases if is_right(one)]),
            mean([value < 0.5 for value, one in cases if not is_right(one)]),
            mean(changed),
        ]
        print(f"| {name} | {' | '.join('' if figure is None else f'{figure:.3f}' for figure in figures)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "records", type=Path, help="questions, or with assessments what this printed for them"
    )
    parser.add_argument("assessments", type=Path, nargs="*", help="what `era ask --json` printed for those")
    parser.add_argument("--entailer", action="store_true", help=f"also run {ENTAILER}")
    options = parser.parse_args()
    if options.assessments:
        score(read(options.records), options.assessments, options.entailer)
    else:
        for record in respond(read(options.records)):
            print(json.dumps(record))


if __name__ == "__main__":
    main()
