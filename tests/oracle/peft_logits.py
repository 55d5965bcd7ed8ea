"""Prints, as JSON, the logits that PEFT gives after some tokens: peft_logits.py ADAPTER TOKEN..."""

import json
import sys

import peft
import torch
import transformers


def main() -> None:
    adapter, *tokens = sys.argv[1:]
    base = peft.PeftConfig.from_pretrained(adapter).base_model_name_or_path
    model = transformers.AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32)
    with torch.no_grad():
        logits = peft.PeftModel.from_pretrained(model, adapter)(torch.tensor([list(map(int, tokens))])).logits
    print(json.dumps(logits.flatten().tolist()))


if __name__ == "__main__":
    main()
