"""Runs the commands of a JSON file in one launch, which spares each the imports: launched_commands.py FILE."""

import json
import os
import sys
from pathlib import Path

import torch
from accelerate import DistributedType
from accelerate.state import AcceleratorState

from hf_tsfm.cli.app import main
from hf_tsfm.models.workers import Workers

torch.distributed.destroy_process_group, close = (lambda *_: None), torch.distributed.destroy_process_group
usual, done = Workers.map, []
Workers.map = lambda self, work, batches, unit: done.append(sum(map(len, batches))) or usual(self, work, batches, unit)
if os.environ.get("ACCELERATE_USE_FSDP"):  # Accelerate would silently fall back to plain data parallelism on a CPU.
    usual_state = AcceleratorState.__init__

    def sharded_state(self, *args, fsdp_plugin=None, **kwargs):
        usual_state(self, *args, fsdp_plugin=fsdp_plugin, **kwargs)
        if fsdp_plugin is not None:
            self.distributed_type, self.fsdp_plugin = DistributedType.FSDP, fsdp_plugin
            fsdp_plugin.set_mixed_precision(self._mixed_precision.replace("no", "fp32"))

    AcceleratorState.__init__ = sharded_state
shares = []
for words in json.loads(Path(sys.argv[1]).read_text()):
    done.clear()
    try:
        main([word.replace("{rank}", os.environ["RANK"]) for word in words])
    except SystemExit as stop:
        assert not stop.code, words
    shares.append(sum(done))
Path(sys.argv[1]).with_name(f"shares-{os.environ['RANK']}.json").write_text(json.dumps(shares))
close()
