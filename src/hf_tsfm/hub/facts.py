"""What a card says about a checkpoint beyond its config. It travels with the weights as `card.json`."""

import hashlib
import json
import shlex
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import torch
from transformers.utils import cached_file

FACTS_FILE = "card.json"


@dataclass
class Facts:
    """
    Args:
        weights: The fingerprint of the weights that all this is about.
        origin: One sentence on where the weights came from.
        base_model: The Hub id or embedded name of the model that they started from.
        data: The training sources, each with a `name`, a `credit` and perhaps a `hub_id`.
        training: Labelled facts of the run.
        results: Measured scores, each with `suite`, `metric`, `value` and perhaps the `peers`' values. The first of a
            benchmark run also has its `arguments`, and each model's values `by_set`.
    """

    weights: str = ""
    name: str | None = None
    origin: str = "How these weights were trained is not recorded."
    license: str = "apache-2.0"
    base_model: str | None = None
    data: list[dict[str, str]] = field(default_factory=list)
    training: dict[str, str] = field(default_factory=dict)
    results: list[dict[str, Any]] = field(default_factory=list)
    limits: list[str] = field(default_factory=list)
    tags: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.data = list({tuple(sorted(source.items())): source for source in self.data}.values())

    def save(self, folder: Path) -> None:
        (folder / FACTS_FILE).write_text(json.dumps(asdict(self), indent=1, ensure_ascii=False) + "\n", "utf-8")

    def add_results(self, record: dict[str, Any], peers: list[dict[str, Any]], suffix: str = "") -> None:
        """Take the summary of a benchmark record, in place of earlier scores on its suite."""
        title = record["title"]
        peers = [
            peer for peer in peers if (peer["title"], peer["data_fingerprint"]) == (title, record["data_fingerprint"])
        ]
        self.results = [result for result in self.results if result["suite"] != title + suffix]
        for place, (metric, value) in enumerate(record["summary"].items()):
            scored = {peer["model"]["name"]: peer for peer in peers if metric in peer["summary"]}
            others = {name: peer["summary"][metric] for name, peer in scored.items()}
            self.results.append({"suite": title + suffix, "metric": metric, "value": value, "peers": others})
            if not place:
                self.results[-1]["arguments"] = _arguments(record)
                self.results[-1]["by_set"] = {
                    name: {part: scores.get(metric) for part, scores in each["scores"].items()}
                    for name, each in {"This model": record, **scored}.items()
                }


def _arguments(record: dict[str, Any]) -> str:
    """Those of `hf-tsfm benchmark` that repeat a record."""
    words, usual = [record["suite"]], {"stride": 1, "noise": 0, "transfer": False, "dtype": "float32"}
    for name, value in {**record["settings"], "dtype": record["model"].get("dtype")}.items():
        if value not in (None, usual.get(name)):
            words += ["--" + name.replace("_", "-")] + [str(value)] * (value is not True)
    if record["title"].endswith(", ".join(record["scores"]) + ")"):
        words += [word for name in record["scores"] for word in ("--set", name)]
    return shlex.join(words)


def weights_fingerprint(model: Any, dtype: torch.dtype | None = None) -> str:
    """Of the weights as they are, or as they would load in `dtype`."""
    digest, kept = hashlib.sha256(), getattr(model, "_keep_in_fp32_modules_strict", None) or ()
    for name, tensor in sorted(model.state_dict().items()):
        digest.update(name.encode())
        loaded = tensor if dtype is None or any(part in name for part in kept) else tensor.to(dtype)
        digest.update(loaded.detach().to("cpu", torch.float32).contiguous().numpy().data)
    return digest.hexdigest()[:16]


def stored_facts(source: str, revision: str | None = None) -> Facts:
    """Those of a folder or Hub id. If it has none, their `weights` are empty."""
    path = source and cached_file(source, FACTS_FILE, revision=revision, _raise_exceptions_for_missing_entries=False)
    stored = json.loads(Path(path).read_bytes()) if path else {}
    return Facts(**{each.name: stored[each.name] for each in fields(Facts) if each.name in stored})


def facts_of(model: Any) -> Facts:
    """The facts stored where `model` was loaded from. If its weights have changed since, its scores no longer hold."""
    facts = stored_facts(model.name_or_path, getattr(model, "revision", None))
    weights = weights_fingerprint(model)
    if facts.weights == weights:
        return facts
    if not facts.weights:
        return Facts(weights)
    origin = f"It is a changed copy of {facts.name or 'another checkpoint'}, which was trained on the data below."
    return Facts(weights, origin=origin, license=facts.license, base_model=facts.base_model, data=facts.data)
