"""The commands' arguments and help."""

import argparse
import re
from typing import Any, NoReturn

import somite
from somite._core import get_default_parameters, get_option_choices
from somite.cli._layers import parse_layer
from somite.cli._locations import get_library_locations
from somite.cli._summary import escape_control_characters

# The core's "given" stands for a map or an array, which `--init` takes as a path.
INIT_METHODS = tuple(name for name in get_option_choices()["init"] if name != "given")
_DATA_HELP = (
    "CSV or other text (optionally gzipped), Parquet (a file or a directory), xlsx, .npy, FCS, "
    "ARFF, Orange .tab, libsvm, SOM_PAK or .lrn; - for standard input. Several files are one "
    "table, with the label 'file'"
)
_MODEL_HELP = "a map: .som, .cod, .wts or .npy; - for standard input"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        message = escape_control_characters(message)
        self.exit(2, f"somite: error: {message} (see '{self.prog} --help')\n")


class _PrintPath(argparse.Action):
    """Prints `const` and exits. The action "version" would wrap a long path."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(self.const)
        parser.exit()


def _parse_shape(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch("([0-9]{1,18})[xX,]([0-9]{1,18})", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not ROWSxCOLS, such as 20x30")
    return int(match[1]), int(match[2])


def _parse_numbers(text: str) -> list[float]:
    try:
        return [float(part) for part in re.split("[,:]", text)]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not comma-separated numbers") from None


def _parse_schedule(text: str) -> float | tuple[float, ...]:
    values = _parse_numbers(text)
    if len(values) > 2:
        raise argparse.ArgumentTypeError(f"{text!r} is neither a number nor START,END")
    return values[0] if len(values) == 1 else tuple(values)


def _parse_separator(text: str) -> str:
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)


def _add_read_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "reading the data",
        "COLUMNS is a comma-separated list of names, globs ('price_*'), indices from 0 or ranges\n"
        "(2-5). A model stores the options that it was trained with, and they apply by default.",
    )
    columns: dict[str, Any] = {"metavar": "COLUMNS", "nargs": "+", "action": "extend"}
    add = group.add_argument
    add("--columns", **columns, help="the features (default: all numeric measurements)")
    add(
        "--categorical",
        **columns,
        help="train on these as categories; 'auto' selects the text columns whose values repeat",
    )
    add("--ignore", **columns, help="exclude from the features, the report and the profile")
    add("--labels", **columns, help="show in the report and the profile, but do not train on")
    add(
        "--missing",
        metavar="CODE",
        action="append",
        default=[],
        help="a missing-value code such as -999, or 'none' if there is no such code",
    )
    add("--separator", metavar="CHAR", type=_parse_separator, help="a character, 'tab' or 'space'")
    add("--decimal", metavar="CHAR", choices=".,", help="the decimal separator: . or ,")
    add("--header", metavar="LINE", type=int, help="the header's line number; 0 for none")
    add("--encoding", metavar="NAME", help="if not UTF-8, UTF-16 or Windows-1252")
    add("--sheet", metavar="NAME", help="of a workbook (default: the first with numbers)")
    add = parser.add_argument_group("FCS files").add_argument
    add("--compensation", metavar="{file,none,MATRIX.csv}", help="default: the file's spillover")
    add("--transform", choices=("arcsinh", "logicle", "none"), help="default: arcsinh")
    add("--cofactor", metavar="C", type=float, help="default: 150, or 5 for mass cytometry")


def _add_enum_option(group: argparse._ArgumentGroup, name: str, prefix: str = "") -> None:
    """Add the option `name`, with the core's choices and default."""
    text = f"{prefix}default: {get_default_parameters()[name]}"
    group.add_argument(f"--{name}", choices=get_option_choices()[name], help=text)


def _add_grid_options(group: argparse._ArgumentGroup, shape_help: str) -> None:
    add = group.add_argument
    add("--shape", metavar="ROWSxCOLS", type=_parse_shape, help=shape_help)
    _add_enum_option(group, "grid")
    add("--toroidal", action="store_true", default=None, help="join opposite edges")


def _add_training_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the map")
    _add_grid_options(group, "default: about 5 * sqrt(rows) units")
    add = group.add_argument
    add(
        "--scale",
        choices=get_option_choices()["scale"],
        help="default: standard, but none for FCS files and cosine, correlation or tanimoto",
    )
    _add_enum_option(group, "metric")
    add("--dtw-window", metavar="N", type=int, help="default: a tenth of the columns")
    add(
        "--layer",
        dest="layers",
        metavar="COLUMNS[:METRIC[:WEIGHT]]",
        type=parse_layer,
        action="append",
        help="features with their own metric and weight; each feature must be in one layer",
    )
    add("--feature-weight", metavar="W,W,...", type=_parse_numbers, help="one for each feature")
    _add_enum_option(group, "algorithm")
    add("--epochs", metavar="N", type=int, help="default: chosen from the data and the map")
    add("--steps", metavar="N", type=int, help="online: single-row updates, in place of epochs")
    add("--sigma", metavar="START[,END]", type=_parse_schedule, help="the neighborhood radius")
    add("--learning-rate", metavar="START[,END]", type=_parse_schedule, help="online only")
    _add_enum_option(group, "decay")
    add("--time-constant", metavar="T", type=float, help="decay a single value as exp(-t / T)")
    _add_enum_option(group, "neighborhood")
    add("--cutoff", metavar="C", type=float, help="do not update units beyond C * sigma")
    _add_enum_option(group, "order", "online: the order of the rows; ")
    add(
        "--subsample",
        action=argparse.BooleanOptionalAction,
        help="batch: sample the rows in early epochs (default: yes)",
    )
    add("--init", metavar=f"{{{','.join(INIT_METHODS)},MODEL}}", help="default: pca")
    add("--random-state", "--seed", metavar="N", type=int, help="default: 0")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="somite",
        description="Train self-organizing maps, map rows onto them and report on them.",
        epilog="examples:\n  somite demo\n"
        "  somite train sales.csv -o sales.som --report sales.html\n"
        "  somite map sales.som new.csv -o mapped.csv\n  somite train --help",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"somite {somite.__version__}")
    for flag, (description, path) in get_library_locations().items():
        parser.add_argument(
            flag, action=_PrintPath, nargs=0, const=path, help=f"print {description} and exit"
        )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(
        name: str, description: str, usage: str, *examples: str
    ) -> argparse.ArgumentParser:
        subparser = commands.add_parser(
            name,
            help=description,
            usage=f"somite {name} {usage} [options]",
            prog=f"somite {name}",
            description=f"{description[0].upper()}{description[1:]}.",
            epilog="examples:" + "".join(f"\n  somite {name} {example}" for example in examples),
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        add = subparser.add_argument
        add("--json", action="store_true", help="print the summary as JSON")
        add("-q", "--quiet", action="store_true", help="print no summary and no progress")
        add("-v", "--verbose", action="store_true", help="show progress, even without a terminal")
        add(
            "--threads", "--n-threads", dest="n_threads", metavar="N", type=int, help="default: all"
        )
        add("--device", metavar="NAME", help="cpu (the default), cuda or cuda:N")
        return subparser

    train = add_command(
        "train",
        "train a map on data files",
        "DATA -o MODEL",
        "sales.csv -o sales.som --report sales.html",
        "sales.csv -o sales.som --clusters auto --contamination 0.01",
        "cells.parquet -o cells.som --shape 20x30 --grid hex --columns 'CD*'",
        "*.fcs -o cells.som --shape 10x10 --clusters 12",
        "survey.xlsx -o survey.som --labels region --ignore zip --missing -999",
    )
    train.add_argument("data", metavar="DATA", nargs="+", help=_DATA_HELP)
    train.add_argument("-o", "--output", metavar="MODEL", required=True, help="the .som to write")
    train.add_argument("--report", metavar="FILE.html", help="also write the interactive report")
    add = train.add_argument_group("clusters and outliers, which 'somite map' writes").add_argument
    add("--clusters", metavar="K", help="store K clusters, or choose their number with 'auto'")
    add(
        "--cluster-method",
        choices=("graph", "ward", "consensus"),
        help="default: graph, but consensus for K clusters of FCS files",
    )
    add(
        "--contamination",
        metavar="P",
        type=float,
        help="store the distance that the fraction P of new rows exceeds; from 0 to 0.5",
    )
    _add_read_options(train)
    _add_training_options(train)

    map_ = add_command(
        "map",
        "write each row with its unit, distance, cluster and outlier flag",
        "MODEL DATA -o OUT.csv",
        "sales.som new.csv -o mapped.parquet",
        "sales.som new.csv -o mapped.csv --clusters 5",
        "sales.som - < new.csv | head",
    )
    describe = add_command(
        "describe",
        "show how each cluster differs from all rows",
        "MODEL DATA",
        "sales.som sales.csv",
        "sales.som sales.csv -o profile.csv --labels region",
        "cells.som *.fcs --by file -o abundance.csv",
    )
    report = add_command(
        "report",
        "write a map's interactive HTML report",
        "MODEL DATA -o FILE.html",
        "sales.som sales.csv -o sales.html --labels region",
    )
    for subparser in (map_, describe, report):
        subparser.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
        subparser.add_argument("data", metavar="DATA", nargs="+", help=_DATA_HELP)
        _add_read_options(subparser)
    map_.add_argument(
        "-o",
        "--output",
        default="-",
        help=".csv, .tsv, .parquet or ESOM .bm (default: standard output)",
    )
    map_.add_argument(
        "--clusters", metavar="K", help="the number of clusters, or 'auto' (default: those stored)"
    )
    describe.add_argument(
        "--by",
        metavar="COLUMN",
        help="write counts and medians per cluster for each value of this label, such as 'file'",
    )
    describe.add_argument(
        "-o",
        "--output",
        help="save the whole table as .csv, .tsv or .parquet; - for standard output",
    )
    report.add_argument("-o", "--output", metavar="FILE.html", required=True, help="the report")

    info = add_command("info", "describe a map", "MODEL", "sales.som", "sales.som --json")
    info.add_argument("model", metavar="MODEL", help=_MODEL_HELP)

    convert = add_command(
        "convert",
        "convert a map to or from SOM_PAK, ESOM, Somoclu and NumPy",
        "MODEL OUT",
        "old.cod old.som",
        "somoclu.wts hex.som --grid hex",
        "sales.som export.cod --data sales.csv",
    )
    convert.add_argument("model", metavar="MODEL", help=_MODEL_HELP)
    convert.add_argument("output", metavar="OUT", help=".som, .cod, .wts, .npy or .umx")
    convert.add_argument(
        "--data",
        nargs=1,
        help="export in scaled units, with DATA as OUT.scaled.dat or OUT.scaled.lrn",
    )
    _add_grid_options(
        convert.add_argument_group("the grid, if MODEL does not store it"), "of a flat .npy array"
    )
    _add_read_options(convert)

    demo = add_command(
        "demo", "train a map of handwritten digits and draw it", "[-o DIRECTORY]", "-o out"
    )
    demo.add_argument(
        "-o",
        "--output",
        dest="output_directory",
        metavar="DIRECTORY",
        default="somite-demo",
        help="default: somite-demo",
    )
    return parser
