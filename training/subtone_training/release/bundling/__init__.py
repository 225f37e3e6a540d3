"""Makes a fitted model a bundle that can be stored: its version, its rules for abstaining and its card."""
