"""The names and places that keep one deployment apart from another. With no namespace, nothing changes."""


def namespaced(namespace: str | None, name: str) -> str:
    """Return the name of a topic or a consumer group. The namespace comes first, so one prefixed ACL covers all."""
    if not namespace:
        return name
    return f"{namespace}.{name}"


def namespaced_location(namespace: str | None, location: str) -> str:
    """Return a sub-folder of a path or a URI. No task or table can have its name, so nothing else looks into it.

    Example:
        >>> namespaced_location("staging", "s3://bucket/models?region=eu-west-1")
        's3://bucket/models/namespace=staging?region=eu-west-1'
    """
    if not namespace:
        return location
    folder = f"namespace={namespace}"
    if "://" not in location:
        return f"{location.rstrip('/')}/{folder}"
    address, separator, query = location.partition("?")
    return f"{address.rstrip('/')}/{folder}{separator}{query}"
