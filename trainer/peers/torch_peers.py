"""TRL, PEFT and transformers doing the work that `era bench` times. A first step only warms up."""

import tempfile
import time

import datasets
import peft
import torch
import transformers
import trl
from workload import Question

PAIRS_PER_STEP = 4
QUESTIONS_PER_BATCH = 8


def load(
    name: str, dtype: torch.dtype
) -> tuple[transformers.PreTrainedModel, transformers.PreTrainedTokenizerBase]:
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype)
    return model, transformers.AutoTokenizer.from_pretrained(name)


def lora() -> peft.LoraConfig:
    return peft.LoraConfig(r=8, lora_alpha=16, target_modules="all-linear", task_type="CAUSAL_LM")


class StepClock(transformers.TrainerCallback):
    def __init__(self) -> None:
        self.ends: list[float] = []

    def on_step_end(self, *_: object, **__: object) -> None:
        self.ends.append(time.perf_counter())


def trl_pairs_per_second(name: str, questions: list[Question], dtype: torch.dtype) -> float:
    """One pair a pass, so that TRL pads as little as it can, and no recomputation."""
    model, tokenizer = load(name, dtype)
    rows = [(question.open_book(), *question.preference()) for question in questions]
    pairs = [dict(zip(("prompt", "chosen", "rejected"), row, strict=True)) for row in rows]
    with tempfile.TemporaryDirectory() as folder:
        settings = trl.DPOConfig(
            output_dir=folder,
            per_device_train_batch_size=1,
            gradient_accumulation_steps=PAIRS_PER_STEP,
            num_train_epochs=1,
            gradient_checkpointing=False,
            bf16=dtype == torch.bfloat16,
            use_cpu=True,
            save_strategy="no",
            report_to=[],
            train_sampling_strategy="sequential",
        )
        dataset = datasets.Dataset.from_list(pairs)
        trainer = trl.DPOTrainer(
            model, args=settings, train_dataset=dataset, processing_class=tokenizer, peft_config=lora()
        )
        trainer.add_callback(clock := StepClock())
        trainer.train()
        return (len(pairs) - PAIRS_PER_STEP) / (clock.ends[-1] - clock.ends[0])


class PackedPair:
    """[prompt][chosen][rejected][closed-book prompt] under a branching mask, as ERA runs a pair."""

    def __init__(self, tokenizer: transformers.PreTrainedTokenizerBase, question: Question) -> None:
        prompt, closed_book = (tokenizer.encode(x) for x in (question.open_book(), question.closed_book()))
        chosen, rejected = (tokenizer.encode(x, add_special_tokens=False) for x in question.preference())
        parts = [prompt, chosen[:-1], rejected[:-1], closed_book]
        starts = [0, len(prompt), len(prompt), 0]
        self.ids = torch.tensor([token for part in parts for token in part])
        self.positions = torch.cat([at + torch.arange(len(x)) for at, x in zip(starts, parts, strict=True)])
        part = torch.cat([torch.full((len(tokens),), number) for number, tokens in enumerate(parts)])
        self.mask = ((part[:, None] == part) | ((part[:, None] < 3) & (part == 0))).tril()
        self.with_passages = len(self.ids) - len(closed_book)
        slots = [[len(prompt) - 1, *torch.where(part == number)[0].tolist()] for number in (1, 2)]
        self.slots, self.targets = torch.tensor(slots[0] + slots[1]), torch.tensor(chosen + rejected)
        self.chosen_tokens = len(chosen)

    def log_probs(self, model: peft.PeftModel, tokens: int) -> tuple[torch.Tensor, torch.Tensor]:
        logits = model(
            input_ids=self.ids[None, :tokens],
            position_ids=self.positions[None, :tokens],
            attention_mask=self.mask[None, None, :tokens, :tokens],
            logits_to_keep=self.slots,
            use_cache=False,
        ).logits[0]
        by_token = logits.float().log_softmax(-1).gather(1, self.targets[:, None])
        return by_token[: self.chosen_tokens].sum(), by_token[self.chosen_tokens :].sum()


def peft_tokens_per_second(name: str, questions: list[Question], dtype: torch.dtype) -> float:
    """ERA's own packed tokens, with the reference pass, and logits at the answers only."""
    base, tokenizer = load(name, dtype)
    model, pairs = peft.get_peft_model(base, lora()), [PackedPair(tokenizer, one) for one in questions]
    optimiser = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad])
    step_ends = []
    for number, pair in enumerate(pairs, start=1):
        with torch.no_grad(), model.disable_adapter():
            old_chosen, old_rejected = pair.log_probs(model, pair.with_passages)
        chosen, rejected = pair.log_probs(model, len(pair.ids))
        dpo = -torch.nn.functional.logsigmoid(0.1 * (chosen - old_chosen - rejected + old_rejected))
        ((dpo - chosen / pair.chosen_tokens) / PAIRS_PER_STEP).backward()
        if number % PAIRS_PER_STEP == 0:
            optimiser.step()
            optimiser.zero_grad()
            step_ends.append(time.perf_counter())
    return sum(len(pair.ids) for pair in pairs[PAIRS_PER_STEP:]) / (step_ends[-1] - step_ends[0])


def generate_questions_per_second(name: str, questions: list[Question], dtype: torch.dtype) -> float:
    """Ten closed-book samples of each question, each stopping at its first line break."""
    model, tokenizer = load(name, dtype)
    line_ends = [token for token in range(len(tokenizer)) if "\n" in tokenizer.decode([token])]
    started = time.perf_counter()
    for first in range(0, len(questions), QUESTIONS_PER_BATCH):
        prompts = [question.few_shot() for question in questions[first : first + QUESTIONS_PER_BATCH]]
        model.generate(
            **tokenizer(prompts, return_tensors="pt", padding=True, padding_side="left"),
            do_sample=True,
            num_return_sequences=10,
            temperature=0.3,
            top_p=0.6,
            top_k=50,
            repetition_penalty=1.1,
            max_new_tokens=20,
            eos_token_id=[*line_ends, tokenizer.eos_token_id],
            pad_token_id=tokenizer.pad_token_id,
        )
    return len(questions) / (time.perf_counter() - started)
