"""`init` proposes the settings of a kind."""

import sys
from typing import Annotated

import typer

from subtone_workers.cli.options import File


def init(
    file: File,
    kind: Annotated[str | None, typer.Option(metavar="KIND", help="A name for the kind. Default: the file's.")] = None,
) -> None:
    """Print a [kinds] entry for a sample of your own events.

    It writes no file. Check the entry, and add it to subtone.toml.
    """
    from subtone_workers.tools.init.entry import as_toml, kind_name
    from subtone_workers.tools.init.fields import fields_of
    from subtone_workers.tools.init.proposal import propose
    from subtone_workers.tools.init.sample import read_sample

    name = kind_name(kind, file.name)
    proposal = propose(fields_of(read_sample(file)), name)
    # TOML is UTF-8 in any locale. The line break first lets it follow a file whose last line has none.
    sys.stdout.buffer.write(f"\n{as_toml(name, proposal)}".encode())
    print(f"\nAdd this to subtone.toml. Next: subtone train FILE --kind {name} --task NAME", file=sys.stderr)
