"""From examples or the archive to a bundle in the model store.

- `train.py` and `evaluate.py` are those commands, and `rebuild/` is `subtone rebuild`.
- `task.py` joins a task's settings, files, archive and live model for all three. `live_model.py` finds that model.
- `trainers/` trains, rebuilds, cross-validates and scores the models of each runner.
- `corrections/` weighs feedback, and fits and judges a change to any model's logits.
- `bundling/` gives a fitted model its version, its rules for abstaining and its card.
- `gate/` decides whether a model may go live.
- `provenance/` records what each training was given.
- `starters.py` trains the models that come with Subtone.
"""
