"""What Subtone computes, with no I/O: decoding, text, runners, labeling, record order and drift statistics."""
