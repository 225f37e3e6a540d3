"""Settings of the process that labeling runs faster under."""

import gc


def tune_for_batches() -> None:
    """A batch makes thousands of short-lived objects and no cycles, so frequent collections would find nothing."""
    gc.freeze()
    gc.set_threshold(100_000)
