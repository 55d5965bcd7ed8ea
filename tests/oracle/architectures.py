"""Writes a tiny random checkpoint of each further architecture, with its logits and its gradients."""

import json
from typing import Any

import checkpoints
import objective
import torch
import transformers
from checkpoints import FIXTURES, PLAIN_PROMPT, VOCABULARY
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

SHAPE = {"vocab_size": VOCABULARY, "hidden_size": 32, "intermediate_size": 24, "num_hidden_layers": 2}
SHAPE |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 512}
SHAPE |= {"bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1}
LONG_ROPE = {"rope_type": "longrope", "rope_theta": 500.0, "partial_rotary_factor": 0.75}
LONG_ROPE |= {"short_factor": [1.0, 1.5, 2.0], "long_factor": [2.0, 3.0, 4.0]}
LOCAL_AND_GLOBAL = {
    "sliding_attention": {"rope_type": "default", "rope_theta": 100.0},
    "full_attention": {"rope_type": "linear", "factor": 2.0, "rope_theta": 5000.0},
}

# Windows are shorter than the prompts, so that they matter.
CHANGES: dict[str, dict[str, Any]] = {
    "qwen2": {"tie_word_embeddings": True, "use_sliding_window": False},
    "mistral": {"sliding_window": 7},
    "phi3": {"rope_parameters": LONG_ROPE, "original_max_position_embeddings": 256, "sliding_window": 300},
    "gemma3_text": {"head_dim": 12, "query_pre_attn_scalar": 20, "sliding_window": 7}
    | {"layer_types": ["sliding_attention", "full_attention"], "rope_parameters": LOCAL_AND_GLOBAL},
    "smollm3": {"num_hidden_layers": 4},
}


def sentencepiece() -> transformers.PreTrainedTokenizerFast:
    """It puts a space before a text and spells a line break as a byte, as Mistral's and Phi-3's do."""
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = pre_tokenizers.Metaspace()
    trainer = trainers.BpeTrainer(vocab_size=VOCABULARY - 258)
    learner.train_from_iterator(PLAIN_PROMPT.split("\n") * 4, trainer)
    learnt = json.loads(learner.to_str())["model"]
    tokens = ["<|start|>", "<|end|>", *(f"<0x{byte:02X}>" for byte in range(256)), *learnt["vocab"]]
    vocabulary = {token: place for place, token in enumerate(tokens)}
    tokenizer = Tokenizer(models.BPE(vocabulary, list(map(tuple, learnt["merges"])), byte_fallback=True))
    tokenizer.add_special_tokens(tokens[:2])
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    tokenizer.post_processor = processors.TemplateProcessing(
        "<|start|> $A", special_tokens=[("<|start|>", 0)]
    )
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)]
    tokenizer.decoder = decoders.Sequence(steps)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="<|end|>", chat_template=checkpoints.CHAT_TEMPLATE
    )


def main() -> None:
    pairs = [json.loads(line) for line in (FIXTURES / "pairs.jsonl").read_text().splitlines()]
    for name, changes in CHANGES.items():
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(name, **SHAPE | changes)
        model = checkpoints.randomised(transformers.AutoModelForCausalLM.from_config(config))
        model.to(torch.bfloat16).save_pretrained(FIXTURES / name)
        tokenizer = sentencepiece() if name == "mistral" else checkpoints.tiny_tokenizer(with_bos=False)
        tokenizer.save_pretrained(FIXTURES / name)
        checkpoints.write_expected(FIXTURES / name, name, 1)
        objective.write(name, pairs)


if __name__ == "__main__":
    main()
