"""What a card says about each kind of model."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Architecture:
    """`usage` continues the card's snippet, and `credit` is Markdown."""

    summary: str
    details: dict[str, str]
    limits: list[str]
    credit: str
    usage: str = ""


def _unitime(config: Any) -> Architecture:
    sentences = {name: domain.get("instruction") for name, domain in (config.domains or {}).items()}
    details = {
        "Horizon of one pass": f"{config.trained_prediction_length or config.prediction_length:,} steps",
        "Quantiles": ", ".join(map(str, config.quantile_levels or [])) or "none",
        **{f"Instruction for {name}": text for name, text in sentences.items() if text},
    }
    limits = [
        "Each series is forecast from its own past. It knows nothing of other series, covariates or holidays.",
        "Past the horizon of one pass it continues from its own median, and the intervals there are extrapolated.",
    ]
    if not config.quantile_levels:
        limits.append("It has no quantile head: intervals come from its errors on each series' own history.")
    return Architecture(
        "A UniTime model that forecasts time series, with intervals, from their history and an optional sentence.",
        details,
        limits,
        "The architecture is that of Liu et al., [UniTime: A Language-Empowered Unified Model for Cross-Domain Time "
        "Series Forecasting](https://arxiv.org/abs/2310.09751) (2024), on a GPT-2 backbone.",
    )


def _chattime(config: Any) -> Architecture:
    details = {
        "Horizon of one pass": f"{config.prediction_length:,} steps",
        "Quantiles": f"from {config.num_samples} sampled paths",
    }
    limits = [
        "Each series is forecast from its own past and its text. It reads no other series and no numeric covariates.",
        "Within one pass a forecast leaves the range of its history by at most half of that range.",
        "It sees a series' shape, not its units, dates or level, so it cannot answer questions about those.",
    ]
    return Architecture(
        "A ChatTime model: a Llama that reads numbers as words. It forecasts with text context, and answers questions.",
        details,
        limits,
        "The method is that of Wang et al., [ChatTime: A Unified Multimodal Time Series Foundation Model Bridging "
        "Numerical and Textual Data](https://arxiv.org/abs/2412.11376) (2025).",
        'print(pipe.predict_df(df, prediction_length=24, text="Tomorrow is a public holiday."))\n'
        'print(pipe.ask(df["target"], "Is there a trend?", choices=["upward", "downward", "none"]))\n',
    )


def architecture_of(config: Any) -> Architecture:
    return {"unitime": _unitime, "chattime": _chattime}[config.model_type](config)
