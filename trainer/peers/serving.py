"""Keeps `era serve` busy with several clients, and compares its rate with that of `era ask --data`."""

import argparse
import itertools
import json
import re
import statistics
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def resident_megabytes(process: int) -> int:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]) // 1024


def rate_of_ask(era: str, questions: Path) -> tuple[float, list[str]]:
    """From its first batch to its last, so that loading the model does not count."""
    with subprocess.Popen(
        [era, "ask", "--data", questions, "--json"], stdout=subprocess.PIPE, text=True
    ) as ask:
        timed = [(time.monotonic(), line) for line in ask.stdout or []]
    later = [moment for moment, _ in timed if moment > timed[0][0] + 0.1]
    return len(later) / (later[-1] - timed[0][0]), [line for _, line in timed]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path, help="JSON lines, with ids")
    parser.add_argument("--era", default="era")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=300)
    options = parser.parse_args()
    rate, wanted = rate_of_ask(options.era, options.questions)
    cases = itertools.cycle(list(zip(options.questions.read_text().splitlines(), wanted, strict=True)))

    with subprocess.Popen([options.era, "serve", "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        url = next(line for line in server.stderr or [] if line.startswith("Listening")).split()[-1]
        start = time.monotonic()

        def client() -> list[float]:
            latencies = []
            while (sent := time.monotonic()) < start + options.seconds:
                record, assessment = next(cases)
                reply = json.load(urllib.request.urlopen(f"{url}/v1/assess", record.encode()))
                assert reply == json.loads(assessment), f"{reply} is not {assessment}"
                latencies.append(time.monotonic() - sent)
            return latencies

        try:
            with ThreadPoolExecutor(options.clients) as pool:
                clients, memory = [pool.submit(client) for _ in range(options.clients)], []
                for _ in range(5):
                    time.sleep(options.seconds / 5)
                    memory.append(resident_megabytes(server.pid))
                latencies = [latency for one in clients for latency in one.result()]
        finally:
            server.terminate()
    served, centiles = len(latencies) / (time.monotonic() - start), statistics.quantiles(latencies, n=100)
    print(f"{len(latencies)} requests, each answered as `era ask` does: {served:.2f}/s against {rate:.2f}/s")
    print(f"Latency: median {centiles[49]:.2f} s, 99th percentile {centiles[98]:.2f} s. Memory: {memory} MB")


if __name__ == "__main__":
    main()
