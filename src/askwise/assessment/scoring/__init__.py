"""How well models predict: cross-validation and evidence."""
