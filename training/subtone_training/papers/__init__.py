"""Published methods and baselines, which our recipes are measured against."""
