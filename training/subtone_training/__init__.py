"""Training, evaluation and rebuilding of Subtone models."""

# It turns telemetry off, which must come before any library is imported.
import subtone_workers  # noqa: F401
