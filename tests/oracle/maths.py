"""Writes shared/tests/scipy.json: the evidential terms by routes that share no code with ours."""

import json
from pathlib import Path

import numpy as np
from scipy import optimize, special, stats

OUT = Path(__file__).parents[2] / "shared/tests/scipy.json"


def case(logits: list[float], label: int) -> dict[str, object]:
    alpha = np.logaddexp(0, logits) + 1
    without_label = np.where(np.arange(4) == label, 1, alpha)
    # Dir(1) has the constant density Γ(K), so the KL is the negative entropy less its logarithm.
    kl = -stats.dirichlet(without_label).entropy() - special.gammaln(4)
    # The label's probability has a beta marginal; integrate its cross-entropy numerically.
    marginal = stats.beta(alpha[label], alpha.sum() - alpha[label])
    fit = marginal.expect(lambda p: -np.log(p), epsabs=1e-13, epsrel=1e-13)
    return {"logits": logits, "label": label, "alpha": alpha.tolist(), "fit": fit, "kl": kl}


def overall_f1(kinds: np.ndarray) -> float:
    """Kinds: 0 right and 1 wrong on an answerable question, 2 abstained and 3 answered on UN."""
    right, wrong, abstained, guessed = np.bincount(kinds, minlength=4)
    answer = stats.hmean([right / (right + wrong), right / (right + wrong + guessed)])
    return float(stats.hmean([answer, stats.hmean([abstained / (abstained + guessed), 1])]))


def print_intervals() -> None:
    """For shared/tests/scoring.rs."""
    better, worse = (np.repeat(range(4), [right, 200 - right, 150, 50]) for right in (120, 110))
    options = {"n_resamples": 10_000, "method": "percentile", "vectorized": False, "rng": 0}
    alone = stats.bootstrap([better], overall_f1, **options)
    paired = stats.bootstrap(
        [better, worse], lambda a, b: overall_f1(a) - overall_f1(b), paired=True, **options
    )
    print(", ".join(f"{end:.4f}" for end in [*alone.confidence_interval, *paired.confidence_interval]))


def print_calibration() -> None:
    """For shared/tests/calibration.rs."""
    for errors, answered in [(0, 100), (14, 100), (15, 100), (60, 300)]:
        test = stats.binomtest(errors, answered, alternative="less")
        print(f"{errors} of {answered}: {test.proportion_ci(0.9, method='exact').high:.8f}")

    at = np.arange(60)
    known, probability, right = (at % 7 + 1) / 9, (at % 11 + 1) / 13, (at % 7 + at % 11 + at % 5) > 10
    rows = np.column_stack([np.ones(60), special.logit(known), special.logit(probability)])

    def cost(weights: np.ndarray) -> float:
        fit = stats.bernoulli(special.expit(rows @ weights)).logpmf(right).sum()
        return float(-fit - stats.norm.logpdf(weights).sum())

    print("memory:", optimize.minimize(cost, np.zeros(3), tol=1e-9).x.round(5))
    wins = stats.mannwhitneyu(known[right], known[~right]).statistic
    print(f"AUROC: {wins / (right.sum() * (~right).sum()):.8f}")


def main() -> None:
    print_intervals()
    print_calibration()
    generator = np.random.default_rng(0)
    spreads = [0.1, 1, 3, 20]
    cases = [case(generator.normal(0, s, 4).round(3).tolist(), y) for s in spreads for y in range(4)]
    OUT.write_text("[\n" + ",\n".join(json.dumps(one) for one in cases) + "\n]\n")


if __name__ == "__main__":
    main()
