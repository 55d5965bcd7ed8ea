"""Runs `era bench` and its peers in turn, and prints each one's median and range as a Markdown table."""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import llama_peer
import torch
import torch_peers
from workload import read_questions

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
NF4 = ["--set", "quantisation.blocks=nf4", "--set", "quantisation.embedding=nf4"]

# Each comparison's name, ERA's rate and the peer's.
Rates = Iterator[tuple[str, float, float]]


def bench(options: argparse.Namespace, parts: str, *more: str) -> dict[str, dict[str, Any]]:
    command = [options.era, "bench", "--json", "--device", "cpu", "--train", options.data, "--only", parts]
    sizes = ["--steps", str(options.steps), "--questions", str(options.questions)]
    environment = os.environ | {"RAYON_NUM_THREADS": str(options.threads)}
    output = subprocess.check_output([*command, *sizes, *more], env=environment)
    figures: dict[str, dict[str, Any]] = json.loads(output)
    return figures


def dtype_beside(ours: dict[str, Any]) -> torch.dtype:
    """The peers take bf16 where ERA does, which is where the processor has it."""
    return torch.bfloat16 if ours["path"].startswith("bf16") else torch.float32


def training(options: argparse.Namespace, folder: Path) -> Rates:
    pairs = read_questions(options.data, (1 + options.steps) * torch_peers.PAIRS_PER_STEP)
    ours = bench(options, "training")["training"]
    dtype = dtype_beside(ours)
    theirs = torch_peers.peft_tokens_per_second(MODEL, pairs, dtype)
    yield f"Tokens/s in {ours['path']}, PEFT", ours["tokens_per_second"], theirs
    yield "Pairs/s, TRL", ours["pairs_per_second"], torch_peers.trl_pairs_per_second(MODEL, pairs, dtype)
    if dtype == torch.bfloat16:
        plain = bench(options, "training", "--compute", "f32")["training"]
        yield "Tokens/s, ERA in f32", ours["tokens_per_second"], plain["tokens_per_second"]


def labelling(options: argparse.Namespace, folder: Path) -> Rates:
    ours = bench(options, "labelling")["labelling"]
    dtype = dtype_beside(ours)
    questions = read_questions(options.data, options.questions)
    theirs = torch_peers.generate_questions_per_second(MODEL, questions, dtype)
    yield f"Labelled questions/s in {ours['path']}, transformers", ours["questions_per_second"], theirs


def generation(options: argparse.Namespace, folder: Path) -> Rates:
    ours = bench(options, "prompt,decoding", *NF4)
    for kind in ("Q4_0", "Q4_K_M"):
        rates = llama_peer.tokens_per_second(MODEL, kind, options.threads, folder)
        for part, rate in zip(("prompt", "decoding"), rates, strict=True):
            name = f"{part.title()} tokens/s in {ours[part]['path']}, llama.cpp {kind}"
            yield name, ours[part]["tokens_per_second"], rate


COMPARISONS = {comparison.__name__: comparison for comparison in (training, labelling, generation)}


def summary(rates: tuple[float, ...]) -> str:
    return f"{statistics.median(rates):.3g} ({min(rates):.3g} to {max(rates):.3g})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("era", type=Path, help="the built binary")
    parser.add_argument("data", type=Path, help="a question file")
    for name, default in {"rounds": 3, "steps": 2, "questions": 32, "threads": 2}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--only", nargs="+", choices=COMPARISONS, default=list(COMPARISONS))
    options = parser.parse_args()
    torch.set_num_threads(options.threads)

    rates = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(sys.stderr):
        for comparison in options.only * options.rounds:
            for name, *both in COMPARISONS[comparison](options, Path(folder)):
                print(name, *both)
                rates[name].append(both)
    print("| Measure and peer | ERA | Peer | Ratio |\n|---|---|---|---|")
    for name, rounds in rates.items():
        ours, theirs = zip(*rounds, strict=True)
        ratio = statistics.median(ours) / statistics.median(theirs)
        print(f"| {name} | {summary(ours)} | {summary(theirs)} | {ratio:.2f}× |")


if __name__ == "__main__":
    main()
