"""Events on their way in: decoding, sources and checkpoints."""
