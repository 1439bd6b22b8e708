"""Times UniST against its plain form at paper size."""

import argparse
import copy
import statistics
import tempfile
from collections import defaultdict
from functools import partial
from typing import Any

import torch
from measuring import median_seconds
from plain_unist import PlainUniST
from speed_unitime import report, training_step
from torch.nn import functional

from hf_tsfm.models.configuration_unist import PROMPTS, UniSTConfig
from hf_tsfm.models.fast_ops import has_native_bfloat16
from hf_tsfm.models.modeling_unist import UniSTModel

BATCHES = {(16, 8): 32, (10, 20): 32, (32, 32): 8}


def time_grid(model: Any, half: Any, shape: tuple[int, int], rounds: int) -> dict[str, dict[str, float]]:
    device, batch, plain = model.device, BATCHES[shape], PlainUniST(model).eval()
    past, future, *days = torch.rand(5, batch, 6, *shape, device=device) * 2 - 1
    calendar = torch.stack([torch.zeros(12), torch.arange(12.0)], -1).long().expand(batch, -1, -1).to(device)
    inputs = past, calendar, torch.stack(days, 1)
    forecasts = {"plain": plain, "float32": model, "bfloat16": half}
    with torch.inference_mode():
        inference = median_seconds({name: partial(each, *inputs) for name, each in forecasts.items()}, rounds, device)
        expected = plain(*inputs)
        for each in (model, half):
            errors = (each(*inputs).mean_predictions - expected).abs() / expected.std()
            print(f"{each.dtype} differs from plain by {errors.mean():.1e} on average, in standard deviations")

    def ours(bfloat16: bool) -> Any:
        trained = copy.deepcopy(model)
        return training_step(trained, lambda: trained(*inputs, future_values=future).loss, device, True, bfloat16)

    steps = {"plain": training_step(plain, lambda: functional.mse_loss(plain(*inputs), future), device, None, False)}
    steps |= {"float32": ours(False), "bfloat16": ours(True)}
    return {"inference": inference, "training step": median_seconds(steps, max(1, rounds // 2), device)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--device", type=torch.device, default=torch.accelerator.current_accelerator(True) or "cpu")
    parser.add_argument("--no-prompts", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    model = UniSTModel(UniSTConfig(prompts=[] if args.no_prompts else list(PROMPTS))).to(args.device).eval()
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        half = UniSTModel.from_pretrained(folder, dtype=torch.bfloat16).to(args.device)
    print(f"{args.device}, {torch.get_num_threads()} threads, native CPU bfloat16: {has_native_bfloat16()}")
    ratios = defaultdict(list)
    for shape, batch in BATCHES.items():
        print(f"\n{batch} windows of {shape[0]} by {shape[1]} cells")
        for title, seconds in time_grid(model, half, shape, args.rounds).items():
            report(title, seconds)
            for name in ("float32", "bfloat16"):
                ratios[title, name].append(seconds["plain"] / seconds[name])
    print("\nGeometric means")
    for (title, name), each in ratios.items():
        print(f"{title:<14}{name:<10}{statistics.geometric_mean(each):6.2f}x")


if __name__ == "__main__":
    main()
