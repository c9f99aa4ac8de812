"""Training procedures with tuned settings: `train_best`, `adapt`, and defaults that depend on corpus size."""
