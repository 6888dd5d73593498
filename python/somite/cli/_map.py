"""`somite map`: each row with its winner, cluster and outlier flag."""

from argparse import Namespace

from somite.cli._inputs import check_cluster_count, open_data, open_model, parse_cluster_count
from somite.cli._outputs import (
    UNSUPPORTED_TABLE_SUFFIXES,
    check_outputs,
    parse_table_format,
    stage_output,
)
from somite.cli._summary import Summary, log_progress
from somite.cli._summary_fields import describe_data, get_assigned_names
from somite.io._formats._export_metadata import ExportMetadata
from somite.io._formats._winners import (
    RowMapper,
    write_best_matches,
    write_mapped_parquet,
    write_mapped_rows,
)
from somite.io._formats._write_table import open_text_output


def run_map(arguments: Namespace) -> Summary:
    suffix, is_gzipped, separator = parse_table_format(arguments.output)
    kind = ".bm file" if suffix == ".bm" else "table of mapped rows"
    check_outputs([(arguments.output, kind)], [arguments.model, *arguments.data])
    if suffix in UNSUPPORTED_TABLE_SUFFIXES:
        raise ValueError(f"map writes .csv, .tsv, .parquet or .bm, not {suffix}")
    if suffix == ".bm" and arguments.clusters is not None:
        raise ValueError("a .bm file has no column for --clusters")
    cluster_count = parse_cluster_count(arguments.clusters)
    som = open_model(arguments)
    check_cluster_count(cluster_count, som._model.grid.units, "units")
    clusters = names = None
    if arguments.clusters is not None or (som._model.has_clusters and suffix != ".bm"):
        clusters = som.cluster(cluster_count)
        cluster_count = int(clusters.max()) + 1
        # Another count gives other clusters than those that the names belong to.
        if len(som._model.cluster_names or ()) == cluster_count:
            names = get_assigned_names(som)
    mapper = RowMapper(som, clusters, names)
    with (
        open_data(arguments, som, keeps_all_rows=True) as data,
        stage_output(arguments.output) as path,
    ):
        log_progress(arguments, f"Mapping {data.row_count:,} rows")
        if suffix == ".parquet":
            write_mapped_parquet(mapper, data, path, kind)
        else:
            with open_text_output(path, is_gzipped) as stream:
                if suffix == ".bm":
                    write_best_matches(som, data, stream)
                    stream.write(ExportMetadata().format("%"))
                else:
                    write_mapped_rows(mapper, data, stream, separator)
    return describe_data(data) | {
        "clusters": cluster_count,
        "outliers": mapper.outlier_count,
        "outputs": [arguments.output],
    }
