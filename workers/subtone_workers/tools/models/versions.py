"""How users name a version. The store calls the starter model None."""

STARTER = "starter"


def name_of(version: str | None) -> str:
    return version or STARTER


def version_named(name: str) -> str | None:
    if name == STARTER:
        return None
    return name
