"""Writes tiny random Llama 3.1 and Qwen3 checkpoints, and what transformers makes of them and of SmolLM2."""

import json
from pathlib import Path

import torch
import transformers
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

FIXTURES = Path(__file__).parents[1] / "fixtures"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
VOCABULARY = 330
PASSAGE = "The Velmont Bridge opened in 1931, and cost $46 a metre."
QUESTION = "When did the Velmont Bridge open?"
PLAIN_PROMPT = f"Passage: {PASSAGE}\nQuestion: {QUESTION}\nAnswer:"
INSTRUCTION = 'Answer the question in a few words, or say "I don\'t know".'
CHAT_TEMPLATE = (
    "{% for message in messages %}<|start|>{{ message.role }}\n{{ message.content }}<|end|>\n{% endfor %}"
    "<|start|>assistant\n{% if enable_thinking is false %}<think></think>\n{% endif %}"
)


def tiny_tokenizer(with_bos: bool) -> transformers.PreTrainedTokenizerFast:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY - 2,
        special_tokens=["<|start|>", "<|end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
    )
    tokenizer.train_from_iterator([PLAIN_PROMPT, " I don't know\n\n"] * 4, trainer)
    if with_bos:
        template = processors.TemplateProcessing(single="<|start|> $A", special_tokens=[("<|start|>", 0)])
        tokenizer.post_processor = template
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="<|end|>", chat_template=CHAT_TEMPLATE
    )


def randomised(model: transformers.PreTrainedModel) -> transformers.PreTrainedModel:
    """Weights large enough for a wrong position or norm to move the logits."""
    for parameter in model.parameters():
        mean, spread = (1.0, 0.2) if parameter.dim() == 1 else (0.0, 0.25)
        torch.nn.init.normal_(parameter, mean, spread)
    return model


def write_tiny_models() -> None:
    common = {"vocab_size": VOCABULARY, "num_hidden_layers": 2, "num_attention_heads": 4}
    common |= {"num_key_value_heads": 2, "max_position_embeddings": 512, "eos_token_id": 1}
    scaling = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
    scaling |= {"original_max_position_embeddings": 64, "rope_theta": 500.0}
    # Untied, sharded, bf16, with a BOS.
    config = transformers.LlamaConfig(hidden_size=32, intermediate_size=56, rope_parameters=scaling, **common)
    llama = randomised(transformers.LlamaForCausalLM(config)).to(torch.bfloat16)
    llama.save_pretrained(FIXTURES / "llama", max_shard_size="40KB")
    tiny_tokenizer(with_bos=True).save_pretrained(FIXTURES / "llama")
    # The published Llama 3.1 has the older keys, and transformers writes the newer ones.
    path = FIXTURES / "llama/config.json"
    saved = json.loads(path.read_text())
    saved["rope_scaling"] = saved.pop("rope_parameters")
    saved["rope_theta"] = saved["rope_scaling"].pop("rope_theta")
    path.write_text(json.dumps(saved, indent=2) + "\n")

    # Tied, f32, without a BOS, and heads × head_dim ≠ hidden size.
    rope = {"rope_type": "default", "rope_theta": 1e6}
    config = transformers.Qwen3Config(
        hidden_size=24,
        intermediate_size=40,
        head_dim=16,
        tie_word_embeddings=True,
        rope_parameters=rope,
        **common,
    )
    randomised(transformers.Qwen3ForCausalLM(config)).save_pretrained(FIXTURES / "qwen3")
    tiny_tokenizer(with_bos=False).save_pretrained(FIXTURES / "qwen3")


def write_expected(source: str | Path, name: str, vocabulary_stride: int) -> None:
    model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    # AutoTokenizer would put the real model's pipeline in place of a tiny one's.
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(source)
    prompt = tokenizer(PLAIN_PROMPT, return_tensors="pt").input_ids
    message = {"role": "user", "content": f"{INSTRUCTION}\n\nPassage: {PASSAGE}\nQuestion: {QUESTION}"}
    chat = tokenizer.apply_chat_template([message], add_generation_prompt=True, enable_thinking=False)
    greedy = model.generate(prompt, max_new_tokens=12, do_sample=False)[0, prompt.shape[1] :]
    with torch.no_grad():
        logits = model(prompt).logits[0, :, ::vocabulary_stride]
    tensors = {"prompt": prompt[0].float(), "chat_prompt": torch.tensor(chat["input_ids"]).float()}
    tensors["answered_prompt"] = torch.tensor(tokenizer(f"{PLAIN_PROMPT} 1931\n").input_ids).float()
    tensors["logits"] = logits.contiguous()
    tensors["greedy_text"] = torch.tensor(list(tokenizer.decode(greedy).encode())).float()
    save_file(tensors, FIXTURES / f"{name}-expected.safetensors")


def main() -> None:
    torch.manual_seed(0)
    write_tiny_models()
    write_expected(FIXTURES / "llama", "llama", 1)
    write_expected(FIXTURES / "qwen3", "qwen3", 1)
    write_expected(SMOLLM2, "smollm2", 97)


if __name__ == "__main__":
    main()
