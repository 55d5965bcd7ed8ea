"""Writes ERA's loss, its gradients and two AdamW steps for the tiny checkpoints.

It follows the formulas, in f64, with PEFT, autograd and a separate pass for every sequence.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from safetensors.torch import save_file
from torch.distributions import Dirichlet, kl_divergence

FIXTURES = Path(__file__).parents[1] / "fixtures"
QUADRANTS = ["KG", "KN", "UG", "UN"]
BETA, GAMMA, LAMBDA = 0.1, 1.0, 0.4


def random_pair(quadrant: str, length: int) -> dict[str, Any]:
    def tokens(count: int) -> list[int]:
        return [int(token) for token in torch.randint(2, 300, (count,))]

    # Every prompt opens alike, and so do the two answers, as real ones often do.
    opening, lead = [5, 6, 7], tokens(1)
    return {
        "quadrant": quadrant,
        "prompt": opening + tokens(length),
        "closed_book_prompt": opening + tokens(4),
        "chosen": lead + tokens(length % 4) + [1],
        "rejected": lead + tokens(2) + [1],
    }


def log_probability(model: peft.PeftModel, prompt: list[int], answer: list[int]) -> torch.Tensor:
    logits = model(torch.tensor([prompt + answer])).logits[0, len(prompt) - 1 : -1]
    return logits.log_softmax(-1)[range(len(answer)), answer].sum()


def alpha_of(model: peft.PeftModel, head: torch.nn.Linear, prompt: list[int]) -> torch.Tensor:
    state = model(torch.tensor([prompt]), output_hidden_states=True).hidden_states[-1][0, -1]
    return torch.nn.functional.softplus(head(state)) + 1


def evidential_loss(alpha: torch.Tensor, label: int) -> torch.Tensor:
    y = torch.eye(4, dtype=alpha.dtype)[label]
    kl = kl_divergence(Dirichlet(y + (1 - y) * alpha), Dirichlet(torch.ones_like(alpha)))
    return torch.digamma(alpha.sum()) - torch.digamma(alpha[label]) + LAMBDA * kl


def pair_loss(
    model: peft.PeftModel, heads: torch.nn.ModuleDict, pair: dict[str, Any], detach: bool
) -> torch.Tensor:
    answers = [pair["chosen"], pair["rejected"]]
    chosen, rejected = (log_probability(model, pair["prompt"], answer) for answer in answers)
    with torch.no_grad(), model.disable_adapter():
        reference = [log_probability(model, pair["prompt"], answer) for answer in answers]
    dpo = -torch.nn.functional.logsigmoid(BETA * ((chosen - reference[0]) - (rejected - reference[1])))

    rag = alpha_of(model, heads["rag"], pair["prompt"])
    param = alpha_of(model, heads["param"], pair["closed_book_prompt"])
    r, p = (rag - 1) / rag.sum(), (param - 1) / param.sum()
    kappa = (p[0] + p[2]) * (r[1] + r[3]) + (p[1] + p[3]) * (r[0] + r[2])
    weight = 1 + GAMMA * kappa * (1 - 4 / rag.sum())

    label = QUADRANTS.index(pair["quadrant"])
    edl = evidential_loss(rag, label) + evidential_loss(param, label)
    return (weight.detach() if detach else weight) * dpo + 0.1 * edl - chosen / len(pair["chosen"])


def write(name: str, pairs: list[dict[str, Any]]) -> None:
    base = transformers.AutoModelForCausalLM.from_pretrained(FIXTURES / name, dtype=torch.float32)
    model = peft.get_peft_model(base, peft.LoraConfig(r=3, lora_alpha=6, target_modules="all-linear"))
    heads = torch.nn.ModuleDict(
        {key: torch.nn.Linear(base.config.hidden_size, 4) for key in ["rag", "param"]}
    )
    trained = {key.replace(".default", ""): p for key, p in model.named_parameters() if p.requires_grad}
    # In the order in which a block uses them. Phi-3 declares its output layer first.
    used = sorted(trained, key=lambda key: (key.split(".")[4], "mlp" in key, "o_proj" in key))
    trained = {key: trained[key] for key in used}
    for parameter in trained.values():
        torch.nn.init.normal_(parameter, 0, 0.1)
    folder = FIXTURES / f"{name}-adapter"
    model.peft_config["default"].base_model_name_or_path = name
    model.save_pretrained(folder, save_embedding_layers=False)
    (folder / "README.md").unlink()
    save_file(heads.state_dict(), folder / "heads.safetensors")

    model.double()
    heads.double()
    trained |= dict(heads.named_parameters())

    def flat(tensors: Iterable[torch.Tensor]) -> torch.Tensor:
        return torch.cat([tensor.detach().flatten() for tensor in tensors]).float()

    def backward(detach: bool) -> torch.Tensor:
        for parameter in trained.values():
            parameter.grad = None
        losses = torch.stack([pair_loss(model, heads, pair, detach) for pair in pairs])
        losses.mean().backward()
        return losses

    expected = {"logits": flat([model(torch.tensor([pairs[0]["prompt"]])).logits])}
    for key, detach in [("detached", True), ("attached", False)]:
        expected["losses"] = flat([backward(detach)])
        expected[f"{key}_gradient"] = flat(parameter.grad for parameter in trained.values())
    optimiser = torch.optim.AdamW(trained.values(), lr=1e-2, weight_decay=0.05)
    for _ in range(2):
        backward(detach=True)
        torch.nn.utils.clip_grad_norm_(list(trained.values()), 1.0)
        optimiser.step()
    expected["after_two_steps"] = flat(trained.values())
    save_file(expected, FIXTURES / f"{name}-objective.safetensors")


def main() -> None:
    torch.manual_seed(0)
    pairs = [random_pair(quadrant, 9 + 7 * index) for index, quadrant in enumerate(QUADRANTS)]
    (FIXTURES / "pairs.jsonl").write_text("".join(json.dumps(pair) + "\n" for pair in pairs))
    write("llama", pairs)
    write("qwen3", pairs)


if __name__ == "__main__":
    main()
