"""Times UniTime against its plain form at paper size."""

import argparse
import copy
import tempfile
from collections.abc import Callable
from typing import Any

import torch
from measuring import median_seconds
from plain_unitime import PlainUniTime

from hf_tsfm.models.fast_ops import has_native_bfloat16
from hf_tsfm.models.modeling_unitime import UniTimeModel
from hf_tsfm.training.unitime_trainer import freeze_unused

BATCH, CHANNELS, INSTRUCTION_TOKENS = 32, 7, 11


def training_step(
    model: Any, loss: Callable[[], torch.Tensor], device: torch.device, fused: bool | None, bfloat16: bool
) -> Callable[[], None]:
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, lr=1e-4, weight_decay=0.0, fused=fused)

    def step() -> None:
        model.train()
        with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16):
            value = loss()
        value.backward()
        torch.nn.utils.clip_grad_norm_(weights, 5.0)
        optimizer.step()
        optimizer.zero_grad()

    return step


def report(title: str, seconds: dict[str, float]) -> None:
    for name, value in seconds.items():
        print(f"{title:<14}{name:<10}{1000 * value:8.0f} ms {seconds['plain'] / value:6.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--horizon", type=int, default=96)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--device", type=torch.device, default=torch.accelerator.current_accelerator(True) or "cpu")
    args = parser.parse_args()
    device, horizon = args.device, args.horizon
    torch.manual_seed(0)
    model = UniTimeModel.from_backbone().to(device).eval()
    plain = PlainUniTime(model).to(device).eval()
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        half = UniTimeModel.from_pretrained(folder, dtype=torch.bfloat16).to(device)
    walk = torch.randn(BATCH, 96 + horizon, CHANNELS, device=device).cumsum(1) / 5
    past, future, ids = walk[:, :96], walk[:, 96:], torch.randint(50_000, (1, INSTRUCTION_TOKENS), device=device)
    print(
        f"{device}, {torch.get_num_threads()} threads, native CPU bfloat16: {has_native_bfloat16()}, horizon {horizon}"
    )

    forecasts: dict[str, Callable[[], Any]] = {
        "plain": lambda: plain(past, ids)[:, 96 : 96 + horizon],
        "float32": lambda: model(past, input_ids=ids, prediction_length=horizon).mean_predictions,
        "bfloat16": lambda: half(past, input_ids=ids, prediction_length=horizon).mean_predictions,
    }
    with torch.inference_mode():
        report("inference", median_seconds(forecasts, args.rounds, device))
        expected = forecasts["plain"]()
        for name in ("float32", "bfloat16"):
            errors = (forecasts[name]() - expected).abs() / expected.std()
            print(
                f"{name} differs from plain by {errors.mean():.1e} on average, {errors.max():.1e} at most, in "
                "standard deviations"
            )

    def ours(bfloat16: bool) -> Callable[[], None]:
        trained = copy.deepcopy(model)
        freeze_unused(trained, ids[0].tolist())
        return training_step(
            trained, lambda: trained(past, input_ids=ids, future_values=future).loss, device, True, bfloat16
        )

    steps = {"plain": training_step(plain, lambda: plain.loss(past, future, ids), device, None, False)}
    report(
        "training step", median_seconds(steps | {"float32": ours(False), "bfloat16": ours(True)}, args.rounds, device)
    )


if __name__ == "__main__":
    main()
