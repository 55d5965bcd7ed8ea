"""llama.cpp's own benchmark, on a Llama checkpoint's weights at 4 bits."""

import json
import subprocess
import sys
from pathlib import Path

import gguf
import torch
import transformers


def write_gguf(name: str, path: Path) -> None:
    """Only for timing: it has no vocabulary, and the heads' rows keep transformers' order."""
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("no_vocab")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for key, weight in model.named_parameters():
        writer.add_tensor(names.get_name(key, try_suffixes=[".weight"]), weight.detach().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantise(name: str, kind: str, folder: Path) -> Path:
    whole, quantised = folder / "f32.gguf", folder / f"{kind}.gguf"
    if not whole.exists():
        write_gguf(name, whole)
    if not quantised.exists():
        subprocess.run(["llama-quantize", whole, quantised, kind], check=True, capture_output=True)
    return quantised


def tokens_per_second(name: str, kind: str, threads: int, folder: Path) -> tuple[float, float]:
    """For a prompt of 512 tokens, and for decoding 128."""
    model = quantise(name, kind, folder)
    command = ["llama-bench", "-m", str(model), "-t", str(threads), "-r", "1", "-o", "json"]
    prompt, decoding = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return prompt["avg_ts"], decoding["avg_ts"]


if __name__ == "__main__":
    print(quantise(sys.argv[1], "Q4_0", Path(sys.argv[2])))
