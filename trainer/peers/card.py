"""Checks and times ERA on a machine with a card and no network, and prints one table.

`cargo xtask card-kit` packs it with all that it reads. Each step's whole output is left in `logs/`.
"""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

KIT = Path(__file__).resolve().parent
ERA = str(KIT / "era")
LOGS = Path("logs")


@dataclass
class Step:
    name: str
    # The limits add up to less than 8 minutes.
    seconds: int
    command: list[str]
    summary: Callable[[str], str]


def findings() -> dict[str, bool]:
    output = subprocess.run([ERA, "doctor", "--json"], capture_output=True, text=True, check=True).stdout
    return {one["name"]: one["ok"] for one in json.loads(output)["findings"]}


def use_own_headers(scratch: Path) -> None:
    """PyTorch's wheels bring NVRTC, but only some of the headers."""
    toolkit = scratch / "cuda"
    toolkit.mkdir()
    (toolkit / "include").symlink_to(KIT / "include")
    nvidia = importlib.util.find_spec("nvidia")
    folders = (nvidia and nvidia.submodule_search_locations) or []
    if found := [path for folder in folders for path in Path(folder).glob("*/lib/libnvrtc.so.*")]:
        (toolkit / "lib").symlink_to(found[0].parent)
    os.environ["CUDA_PATH"] = str(toolkit)


def comparisons(output: str) -> str:
    return f"{output.count('  ok')} comparisons pass"


def rates(output: str) -> str:
    figures = json.loads(output)
    return "; ".join(
        f"{part} {value:.4g} {name.replace('_', ' ')}"
        for part in ("labelling", "training")
        for name, value in figures.get(part, {}).items()
        if name.endswith("_per_second") or name == "peak_memory_gib"
    )


def steps(scratch: Path, model: Path) -> list[Step]:
    tiny = ["--model", str(KIT / "tiny"), "--set", "quantisation.blocks=nf4", "--out", str(scratch / "run")]
    few = ["--set", "data.train_questions=60", "--set", "data.test_questions=20"]
    timed = ["--model", str(model), "--random", "--only", "labelling,training", "--json"]
    return [
        Step("CUDA's kernels", 140, [ERA, "check", "--device", "cuda", "--no-benchmark"], comparisons),
        Step(
            "A tiny run on CUDA", 40, [ERA, "run", "--device", "cuda", *tiny, *few], lambda _: "it reported"
        ),
        Step("ERA in NF4", 170, [ERA, "bench", "qwen3-8b", "--device", "cuda", *timed], rates),
        Step("PEFT in bf16", 80, [sys.executable, str(KIT / "card_peft.py"), str(model)], rates),
        Step("WebGPU's kernels", 40, [ERA, "check", "--device", "wgpu", "--no-benchmark"], comparisons),
    ]


def outcome(step: Step, log: Path) -> tuple[str, str]:
    try:
        done = subprocess.run(step.command, capture_output=True, text=True, timeout=step.seconds)
    except subprocess.TimeoutExpired as late:
        log.write_bytes((late.stdout or b"") + (late.stderr or b""))
        return "FAILED", f"it took over {step.seconds} s"
    log.write_text(done.stdout + done.stderr)
    if done.returncode == 0:
        return "ok", step.summary(done.stdout)
    return "FAILED", (done.stderr.strip() or f"status {done.returncode}").splitlines()[-1][:200]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, default=KIT / "qwen3-8b", help="a folder with a config.json")
    options = parser.parse_args()
    LOGS.mkdir(exist_ok=True)
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"HF_HUB_OFFLINE": "1", "ERA_CACHE": scratch}
        found = findings()
        if not found["CUDA headers"]:
            use_own_headers(Path(scratch))
        absent = [name for name in ("torch", "transformers", "peft") if not importlib.util.find_spec(name)]
        lacks = {"PEFT in bf16": ", ".join(absent), "WebGPU's kernels": "" if found["wgpu"] else "Vulkan"}
        for number, step in enumerate(steps(Path(scratch), options.model), start=1):
            started, lacking = time.monotonic(), lacks.get(step.name)
            result = ("skipped", f"no {lacking}") if lacking else outcome(step, LOGS / f"{number}.txt")
            rows.append((step.name, result[0], f"{time.monotonic() - started:.0f}", result[1]))
    print("| Step | Result | Seconds | Detail |\n|---|---|---|---|")
    for row in rows:
        print(f"| {' | '.join(row)} |")
    sys.exit(any(row[1] == "FAILED" for row in rows))


if __name__ == "__main__":
    main()
