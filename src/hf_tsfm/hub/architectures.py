"""What a card says about each kind of model."""

from dataclasses import dataclass
from typing import Any

_TABLE_USAGE = """df = pd.DataFrame({"timestamp": times, "target": 10 + np.sin(times.hour / 24 * 2 * np.pi)})
print(pipe.predict_df(df, prediction_length=24))
"""
_GRID_USAGE = """rates = 10 + 8 * np.sin(times.hour.to_numpy() / 24 * 2 * np.pi)
counts = np.random.default_rng(0).poisson(rates[:, None, None], (336, 8, 8)).astype(float)  # steps, height, width
print(pipe.predict_grid(counts, start=times[0], freq="h", prediction_length=6).shape)
counts[300:306, :2, :2] = np.nan
print(pipe.impute_grid(counts, start=times[0], freq="h")[300, 0, 0])
"""


@dataclass(frozen=True)
class Architecture:
    """`usage` continues the card's snippet, `figure` ends the caption, and `credit` is Markdown."""

    summary: str
    details: dict[str, str]
    limits: list[str]
    credit: str
    usage: str = _TABLE_USAGE
    figure: str = "median and 80% interval on a generated series"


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
        "Within one pass the median leaves the range of its history by at most half of that range.",
        "It sees a series' shape, not its units, dates or level, so it cannot answer questions about those.",
    ]
    return Architecture(
        "A ChatTime model: a Llama that reads numbers as words. It forecasts with text context, and answers questions.",
        details,
        limits,
        "The method is that of Wang et al., [ChatTime: A Unified Multimodal Time Series Foundation Model Bridging "
        "Numerical and Textual Data](https://arxiv.org/abs/2412.11376) (2025).",
        _TABLE_USAGE + 'print(pipe.predict_df(df, prediction_length=24, text="Tomorrow is a public holiday."))\n'
        'print(pipe.ask(df["target"], "Is there a trend?", choices=["upward", "downward", "none"]))\n',
    )


def _unist(config: Any) -> Architecture:
    details = {
        "Earlier days": f"up to {config.days_read}" if config.anchored or "period" in config.prompts else "none",
        "Horizon of one pass": f"{config.prediction_length:,} steps",
        "Prompts": ", ".join(config.prompts) or "none",
    }
    limits = [
        "It gives point forecasts, without intervals.",
        "Each channel is read on its own. It knows nothing of weather, holidays or events.",
        "Past the horizon of one pass it continues from its own forecast.",
    ]
    if config.tile_size:
        limits.append(f"A grid with a side over {config.tile_size} cells is read in tiles, each on its own.")
    return Architecture(
        "A UniST model that forecasts city grids and fills their gaps.",
        details,
        limits,
        "The architecture is that of Yuan et al., [UniST: A Prompt-Empowered Universal Model for Urban Spatio-Temporal "
        "Prediction](https://arxiv.org/abs/2402.11838) (2024).",
        _GRID_USAGE,
        "forecast of a generated grid",
    )


def architecture_of(config: Any) -> Architecture:
    return {"unitime": _unitime, "chattime": _chattime, "unist": _unist}[config.model_type](config)
