"""The prompts and pairs that `era bench` makes from a question file, with the plain template."""

import gzip
import itertools
import json
import re
from dataclasses import dataclass
from pathlib import Path

ABSTENTION = "I don't know"
PASSAGES = 3
DEMONSTRATIONS = {
    "What is the capital of Estonia?": "Tallinn",
    "who wrote the novel dracula": "Bram Stoker",
    "In which year did the Eiffel Tower open?": "1889",
}


@dataclass
class Question:
    text: str
    answers: list[str]
    passages: list[str]

    def closed_book(self) -> str:
        return f"Question: {self.text}\nAnswer:"

    def open_book(self) -> str:
        return "".join(f"Passage: {passage}\n" for passage in self.passages) + self.closed_book()

    def few_shot(self) -> str:
        shown = (f"Question: {question}\nAnswer: {answer}\n\n" for question, answer in DEMONSTRATIONS.items())
        return "".join(shown) + self.closed_book()

    def preference(self) -> tuple[str, str]:
        """The chosen and the rejected answer, as if the model did not know."""
        text = " ".join(self.passages)
        held = [one for one in self.answers if re.search(rf"\b{re.escape(one)}\b", text, re.IGNORECASE)]
        chosen, rejected = (held[0], ABSTENTION) if held else (ABSTENTION, self.answers[0])
        return f" {chosen}\n", f" {rejected}\n"


def read_questions(path: Path, count: int) -> list[Question]:
    def passage(title: str, text: str) -> str:
        return " ".join((f"{title}: {text}" if title else text).split())

    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        records = [json.loads(line) for line in itertools.islice(lines, count)]
    return [
        Question(
            record["question"],
            record["answers"],
            [passage(one.get("title", ""), one["text"]) for one in record["ctxs"][:PASSAGES]],
        )
        for record in records
    ]
