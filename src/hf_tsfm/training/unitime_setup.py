"""Builds the domains, the model and the tokenizer that training arguments describe."""

from dataclasses import fields
from typing import Any

from transformers import AutoTokenizer

from hf_tsfm.data.benchmarks import BENCHMARKS
from hf_tsfm.data.headers import unique_names
from hf_tsfm.data.sources import describe_source, expand_source, load_series
from hf_tsfm.models.configuration_unitime import UniTimeConfig
from hf_tsfm.models.frames import TableOptions
from hf_tsfm.models.modeling_unitime import UniTimeModel
from hf_tsfm.training.domain_run import starting_pipeline
from hf_tsfm.training.domains import Domain
from hf_tsfm.training.unitime_batches import word_tokenizer
from hf_tsfm.training.unitime_config import UniTimeTrainingConfig

_TABLE_OPTIONS = [each.name for each in fields(TableOptions)]
_DOMAIN_OPTIONS = [each.name for each in fields(Domain) if each.name != "dataset"]


def domain_settings(args: UniTimeTrainingConfig, table: Any = None) -> dict[str, dict[str, Any]]:
    """The recipe's domains; or, with `data` or a `table` in memory, one for each, and the recipe's synthetic ones."""
    settings = args.domain_settings([*_TABLE_OPTIONS, *_DOMAIN_OPTIONS])
    if args.data or table is not None:
        paths = (each for source in args.data or [] for each in expand_source(str(source)))
        sources = list(dict.fromkeys(paths)) if table is None else [table]
        kept = {name: each for name, each in settings.items() if each["source"].startswith("synthetic:")}
        names = unique_names([*kept, *(describe_source(source)["name"] for source in sources)])[len(kept) :]
        settings = kept | {name: {"source": source} for name, source in zip(names, sources, strict=True)}
    if not settings:
        raise ValueError("There is no data to train on. Give some with `data`.")
    shared = {"instruction": args.text or "", **{name: getattr(args, name) for name in _TABLE_OPTIONS}}
    return {name: {**shared, "credit": describe_source(each["source"]), **each} for name, each in settings.items()}


def load_domain(settings: dict[str, Any], seed: int) -> Domain:
    source = settings["source"]
    dataset = load_series(source, seed=seed, **{name: settings[name] for name in _TABLE_OPTIONS if name in settings})
    options = {name: settings[name] for name in _DOMAIN_OPTIONS if name in settings}
    if isinstance(source, str) and source.startswith(
        "benchmark:"
    ):  # Its test part must stay out of training and validation.
        options["splits"] = BENCHMARKS[source.partition(":")[2]].splits(len(dataset[0]["target"]))[:2]
    if isinstance(options["credit"], str):
        options["credit"] = describe_source(source, options["credit"])
    return Domain(dataset, **options)


def build_model(args: UniTimeTrainingConfig, domains: dict[str, Domain]) -> tuple[Any, Any]:
    """The model and its tokenizer: from a checkpoint, around a pretrained GPT-2, or from scratch."""
    settings = args.model_settings(UniTimeConfig)
    if args.model:
        pipe = starting_pipeline(args, UniTimeConfig, **settings)
        pipe.model.config.check()
        return pipe.model, pipe.tokenizer
    if args.backbone:
        try:
            tokenizer = AutoTokenizer.from_pretrained(args.backbone, trust_remote_code=False)
            return UniTimeModel.from_backbone(args.backbone, **settings), tokenizer
        except (OSError, RuntimeError) as error:
            raise ValueError(f"Cannot load the backbone {args.backbone!r}: {error}") from error
    tokenizer = word_tokenizer(domain.instruction for domain in domains.values())
    vocabulary = {"vocab_size": len(tokenizer), "bos_token_id": None, "eos_token_id": None}
    settings["backbone_config"] = {**settings.get("backbone_config", {}), **vocabulary}
    return UniTimeModel(UniTimeConfig(**settings)), tokenizer
