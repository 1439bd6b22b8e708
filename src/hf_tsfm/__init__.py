"""Time-series foundation models as ordinary Hugging Face models.

Names are imported on first use, so that `import hf_tsfm` does not import torch.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "load": "hub.loading",
    "export": "hub.exporting",
    "publish": "hub.publishing",
    "build_dataset": "hub.dataset_repository",
    "build_examples": "hub.dataset_repository",
    "publish_dataset": "hub.dataset_repository",
    "load_series": "data.sources",
    "backtest": "evaluation.backtesting",
    "run_benchmark": "evaluation.suites",
    "metric_path": "evaluation.metrics",
    "evaluate_fev": "evaluation.fev_adapter",
    "read_table": "data.tables",
    "plot_forecast": "plotting",
    "train": "training.run",
    "UniTimeConfig": "models.configuration_unitime",
    "UniTimeModel": "models.modeling_unitime",
    "UniTimePipeline": "models.pipeline_unitime",
    "ChatTimeConfig": "models.configuration_chattime",
    "ChatTimeModel": "models.modeling_chattime",
    "ChatTimeTokenizer": "models.tokenization_chattime",
    "ChatTimePipeline": "models.pipeline_chattime",
    "ChatTimeTrainer": "training.chattime_trainer",
    "ChatTimeTrainingConfig": "training.chattime_config",
    "UniSTConfig": "models.configuration_unist",
    "UniSTModel": "models.modeling_unist",
    "UniSTPipeline": "models.pipeline_unist",
    "UniSTTrainer": "training.unist_trainer",
    "UniSTTrainingConfig": "training.unist_config",
    "Grid": "data.grids",
    "GridDomain": "training.unist_trainer",
    "grid_dataset": "data.grids",
    "load_grids": "data.grid_sources",
    "read_grid": "data.grid_files",
    "write_grid": "data.grid_files",
    "rasterize": "data.rasterizing",
    "backtest_grid": "evaluation.grid_backtesting",
    "Domain": "training.domains",
    "UniTimeTrainer": "training.unitime_trainer",
    "UniTimeTrainingConfig": "training.unitime_config",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hf_tsfm' has no attribute {name!r}")
    return getattr(import_module(f"hf_tsfm.{_HOMES[name]}"), name)
