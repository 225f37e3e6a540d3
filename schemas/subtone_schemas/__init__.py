"""Events, settings and the model manifest: the shapes that Subtone reads and writes."""
