"""Loading, exporting and converting checkpoints."""
