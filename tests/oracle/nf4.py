"""Writes SmolLM2's logits after bitsandbytes has quantised every matrix to NF4."""

import bitsandbytes.functional as bitsandbytes
import torch
import transformers
from checkpoints import FIXTURES, PLAIN_PROMPT, SMOLLM2
from safetensors.torch import save_file

VOCABULARY_STRIDE = 997


def main() -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32)
    prompt = transformers.AutoTokenizer.from_pretrained(SMOLLM2)(PLAIN_PROMPT, return_tensors="pt").input_ids
    with torch.no_grad():
        for matrix in (weight for weight in model.parameters() if weight.dim() == 2):
            codes, scales = bitsandbytes.quantize_4bit(matrix, blocksize=64, quant_type="nf4")
            matrix.copy_(bitsandbytes.dequantize_4bit(codes, scales))
        logits = model(prompt).logits[0, :, ::VOCABULARY_STRIDE]
    save_file({"logits": logits.contiguous()}, FIXTURES / "smollm2-nf4.safetensors")


if __name__ == "__main__":
    main()
