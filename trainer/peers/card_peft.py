"""Times PEFT on random weights, with the steps of `era bench qwen3-8b --random`, and prints JSON.

Its pairs are as long as ERA's but plainly causal, and its base is bf16, so it has its fastest kernels.
"""

import json
import sys
import time

import peft
import torch
import transformers

PAIRS_PER_STEP = 8
PAIR_TOKENS = 512
ANSWER_TOKENS = 16
TIMED_STEPS = 4


def log_probs(model: peft.PeftModel, ids: torch.Tensor) -> torch.Tensor:
    """Of each pair's two answers."""
    logits = model(input_ids=ids[:, :-1], logits_to_keep=ANSWER_TOKENS, use_cache=False).logits
    by_token = logits.float().log_softmax(-1).gather(2, ids[:, -ANSWER_TOKENS:, None])
    return by_token.view(len(ids), 2, -1).sum(-1)


def main() -> None:
    config = transformers.AutoConfig.from_pretrained(sys.argv[1])
    torch.set_default_device(sys.argv[2] if len(sys.argv) > 2 else "cuda")
    base = transformers.AutoModelForCausalLM.from_config(config).to(torch.bfloat16)
    lora = peft.LoraConfig(r=8, lora_alpha=16, lora_dropout=0.05, target_modules="all-linear")
    model = peft.get_peft_model(base, lora).train()
    optimiser = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad])
    step_ends = []
    for _ in range(1 + TIMED_STEPS):
        ids = torch.randint(config.vocab_size, (PAIRS_PER_STEP, PAIR_TOKENS + 1))
        with torch.no_grad(), model.disable_adapter():
            reference = log_probs(model, ids)
        # In halves, since PEFT keeps its inputs in f32.
        for half, old in zip(ids.chunk(2), reference.chunk(2), strict=True):
            chosen, rejected = (log_probs(model, half) - old).T
            loss = -(torch.nn.functional.logsigmoid(0.1 * (chosen - rejected)) + chosen).mean()
            loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        # Reading it waits for the device.
        loss.item()
        step_ends.append(time.perf_counter())
    pairs = TIMED_STEPS * PAIRS_PER_STEP / (step_ends[-1] - step_ends[0])
    print(json.dumps({"training": {"pairs_per_second": pairs, "tokens_per_second": pairs * PAIR_TOKENS}}))


if __name__ == "__main__":
    main()
