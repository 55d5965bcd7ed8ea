"""Exports an adapter, and counts how many of ERA's plain greedy answers transformers and llama.cpp give."""

import argparse
import json
import shutil
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from urllib.error import URLError

import transformers
from reading import Record, read

ABSTENTION = "I don't know"


def messages(record: Record) -> list[dict[str, str]]:
    texts = [": ".join(filter(None, [one.get("title"), one["text"]])) for one in record["ctxs"]]
    return [
        *({"role": "system", "content": text} for text in texts),
        {"role": "user", "content": record["question"]},
    ]


def in_transformers(folder: Path, records: list[Record]) -> Iterator[str]:
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype="float32")
    for record in records:
        tokens = tokenizer.apply_chat_template(
            messages(record), add_generation_prompt=True, return_tensors="pt"
        )
        yield tokenizer.decode(
            model.generate(**tokens)[0, tokens["input_ids"].shape[1] :], skip_special_tokens=True
        )


def in_llama_cpp(
    program: str, port: int, file: Path, records: list[Record], most_tokens: int
) -> Iterator[str]:
    url = f"http://127.0.0.1:{port}"
    command = [
        program,
        "--model",
        str(file),
        "--port",
        str(port),
        "--jinja",
        "--parallel",
        "1",
        "--log-disable",
    ]
    with subprocess.Popen(command) as server:
        try:
            while server.poll() is None:
                try:
                    urllib.request.urlopen(f"{url}/health")
                    break
                except URLError:
                    time.sleep(0.2)
            for record in records:
                body = json.dumps({"messages": messages(record), "temperature": 0, "max_tokens": most_tokens})
                reply = json.load(urllib.request.urlopen(f"{url}/v1/chat/completions", body.encode()))
                yield reply["choices"][0]["message"]["content"]
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path, help="JSON lines")
    parser.add_argument("--adapter", type=Path, default="public/adapter")
    parser.add_argument("--era", default="era")
    parser.add_argument("--llama-server", default="llama-server")
    parser.add_argument("--port", type=int, default=8091, help="a free one, for llama.cpp")
    options = parser.parse_args()
    records = read(options.questions)

    with tempfile.TemporaryDirectory() as scratch:
        adapter, merged, gguf = (Path(scratch, name) for name in ("adapter", "merged", "gguf"))
        shutil.copytree(options.adapter, adapter)
        card = json.loads((adapter / "era.json").read_text())
        (adapter / "era.json").write_text(json.dumps(card | {"decoding": "plain"}))

        def era(*arguments: str | Path) -> list[str]:
            return subprocess.check_output([options.era, *arguments, "--adapter", adapter], text=True).split(
                "\n"
            )[:-1]

        own = [json.loads(line)["answer"] for line in era("ask", "--data", options.questions, "--json")]
        for folder in (merged, gguf):
            era("export", "--format", folder.name, "--out", folder)
        most_tokens = card["template"]["max_answer_tokens"]
        peers = {
            "transformers": in_transformers(merged, records),
            "llama.cpp": in_llama_cpp(
                options.llama_server, options.port, gguf / "model.gguf", records, most_tokens
            ),
        }
        for name, answers in peers.items():
            pairs = [
                (ABSTENTION if mine is None else mine, theirs.strip())
                for mine, theirs in zip(own, answers, strict=True)
            ]
            differing = [pair for pair in pairs if pair[0] != pair[1]]
            print(f"{name}: {len(pairs) - len(differing)} of {len(pairs)} agree. Others: {differing[:5]}")


if __name__ == "__main__":
    main()
