"""`index` writes labels into a search index."""

from typing import Annotated

import typer

from subtone_workers.cli.options import DEFAULT_KIND, Broker, Group, Kind, MetricsHost, MetricsPort, settings_of


def index(
    context: typer.Context,
    name: Annotated[str | None, typer.Option("--index", help="The index or alias that holds your documents.")] = None,
    url: Annotated[str | None, typer.Option(help="The cluster. Default: http://localhost:9200.")] = None,
    kind: Kind = DEFAULT_KIND,
    create_missing: Annotated[
        bool, typer.Option("--create-missing", help="Create a document that is missing, in place of waiting for it.")
    ] = False,
    broker: Broker = None,
    group: Group = None,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = None,
) -> None:
    """Write labels into OpenSearch or Elasticsearch documents."""
    from subtone_workers.core.extras import needing_extra
    from subtone_workers.runtime.process import run_role

    with needing_extra("index"):
        from subtone_workers.roles.index.role import Indexer

    index_flags = {"name": name, "url": url, "create_missing": create_missing}
    given_flags = {key: value for key, value in index_flags.items() if value}
    settings = settings_of(
        context, broker=broker, group=group, metrics_port=metrics_port, metrics_host=metrics_host, index=given_flags
    )
    run_role(Indexer(settings, settings.kind(kind)), settings)
