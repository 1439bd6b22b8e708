"""Runs a UniTime recipe."""

from typing import Any

from hf_tsfm.data.series import series_fingerprint, series_values
from hf_tsfm.hub.exporting import MODEL_FILES
from hf_tsfm.training.checkpoints import starting_checkpoint
from hf_tsfm.training.domain_run import run_trainer
from hf_tsfm.training.unitime_config import UniTimeTrainingConfig
from hf_tsfm.training.unitime_setup import build_model, domain_settings, load_domain
from hf_tsfm.training.unitime_trainer import UniTimeTrainer


def run(recipe: str, stages: dict[str, UniTimeTrainingConfig], table: Any) -> None:
    args, *others = stages.values()
    if others or args.stage:
        raise ValueError("A UniTime recipe has no `stages`.")
    checkpoint = starting_checkpoint(args, MODEL_FILES)
    domains = {name: load_domain(each, args.window_seed) for name, each in domain_settings(args, table).items()}

    def build() -> tuple[UniTimeTrainer, bool]:
        model, tokenizer = build_model(args, domains)
        return UniTimeTrainer(model, args, domains, tokenizer), bool(args.model)

    fingerprint = series_fingerprint({name: series_values(domain.dataset) for name, domain in domains.items()})
    run_trainer(recipe, args, checkpoint, fingerprint, build)
