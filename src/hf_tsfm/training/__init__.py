"""Trainers and named recipes."""

import logging

# On import, which PEFT triggers, bitsandbytes warns that it could not fetch an optional kernel.
logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
