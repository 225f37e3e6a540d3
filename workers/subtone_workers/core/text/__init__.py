"""From text as it arrives to the ids that a model reads."""
