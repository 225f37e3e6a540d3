"""From examples or the archive to a bundle, and the checks before it goes live."""
