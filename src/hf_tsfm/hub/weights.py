"""Loads a model's weights whole, or not at all."""

from typing import Any

from transformers import logging


def load_whole(model_class: Any, source: str, **options: Any) -> Any:
    """`from_pretrained` on safetensors. Where that would log a table and fill in random weights, this raises."""
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    try:
        settings = {"output_loading_info": True, "use_safetensors": True, "ignore_mismatched_sizes": True}
        model, report = model_class.from_pretrained(source, **settings | options)
    finally:
        logging.set_verbosity(verbosity)
    if report["missing_keys"]:
        raise ValueError(f"The checkpoint {source!r} lacks the tensor {min(report['missing_keys'])}.")
    if report["mismatched_keys"]:
        name, stored, expected = min(report["mismatched_keys"])
        raise ValueError(f"In {source!r}, {name} has the shape {tuple(stored)}; its config needs {tuple(expected)}.")
    return model
