"""What a team would build in place of Subtone. These run as scripts, in an environment of their own."""
