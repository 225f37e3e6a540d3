"""The `pairs` runner, which finds the sentences of a post that argue for its claims."""
