"""Records what each training was given, so that a rebuild can tell whether it has anything new."""
