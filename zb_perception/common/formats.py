"""The version check that every stored format goes through."""

from zb_perception.errors import ZbError


def check_format_version(name: str, found: object, newest: int, source: object = None) -> None:
    """Raise `ZbError` unless `found` is a version of the format `name` that this release reads: 1 to `newest`."""
    if found not in range(1, newest + 1):
        known = f"formats 1 to {newest}" if newest > 1 else "format 1"
        raise ZbError(f"{f'{source} ' if source else ''}has {name} format {found}, but this release reads {known}")
