"""The options of the `histmix` command."""

import argparse
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn


def plot_files(options: argparse.Namespace) -> list[str]:
    """The names in the folder of --plots."""
    profiles = ["profiles.png"] * (options.command == "latent-classes")
    states = ["states.png"] * (options.command == "hidden-markov")
    return ["shares.png", "populations.png", *profiles, *states, *["bvm.png"] * options.bvm]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"histmix: error: {message} (see `{self.prog} --help`)\n")


def build_parser() -> argparse.ArgumentParser:
    """The parser of the subcommands `fit`, `latent-classes`, `prevalence` and `hidden-markov`."""
    parser = _Parser(
        prog="histmix", description="The shares of k populations among unlabelled rows."
    )
    parser.add_argument("--version", action="version", version=version("histmix_bayes"))
    commands = parser.add_subparsers(required=True, dest="command")
    fit = commands.add_parser(
        "fit", help="fit a table and print the shares", description="Fit a table; print the shares."
    )
    fit.add_argument("-k", type=int, help="the number of populations (default: the labelled ones)")
    classes = commands.add_parser(
        "latent-classes",
        help="print the shares and profiles of latent classes",
        description="Describe items by k latent classes; print their shares, fit and profiles.",
    )
    classes.add_argument("-k", type=int, required=True, help="the number of classes")
    classes.set_defaults(labels=None, labelled=None)
    tests = commands.add_parser(
        "prevalence",
        help="print a prevalence and the tests' accuracy",
        description="Fit tests with no gold standard; print the prevalence and their accuracy.",
    )
    known = tests.add_argument_group("tests").add_argument
    for measure in ("sensitivity", "specificity"):
        example = "Beta priors or fixed values, as stool=4.4,13.3 culture=1"
        known(
            f"--{measure}",
            nargs="+",
            type=named_prior,
            action="extend",
            default=[],
            metavar="TEST=PRIOR",
            help=example,
        )
    known("--weight-prior", type=beta, metavar="A,B", help="the prevalence's Beta prior")
    known(
        "--positive",
        nargs="+",
        action="extend",
        default=[],
        metavar="TEST=VALUE",
        help="what is positive, as xray=2 or ct=low",
    )
    for command in (fit, classes, tests, _add_hidden_markov(commands)):
        _add_common_options(command)
    for command in (fit, classes, tests):
        _add_design_options(command)
    for command in (fit, tests):
        _add_label_and_repair_options(command)
    return parser


def _add_hidden_markov(commands: Any) -> Any:
    command = commands.add_parser(
        "hidden-markov",
        help="print the transitions and shares of hidden states",
        description="Fit rows in time order; print the states' shares and transitions.",
    )
    command.add_argument("-k", type=int, help="the number of states (default: the labelled ones)")
    order = command.add_argument_group("sequences").add_argument
    order("--sequence", metavar="NAME", help="the column of individuals (default: one series)")
    order("--time", metavar="NAME", help="the column of times (default: the rows' order)")
    order(
        "--homogeneous",
        action=argparse.BooleanOptionalAction,
        default=True,
        help="whether all waves have the same transitions (default: they do)",
    )
    order("--labels", metavar="NAME", help="the column of known states, empty elsewhere")
    order("--no-repair", action="store_true", help="take the states as a description: no range")
    command.set_defaults(labelled=None, by=None, outcome=None)
    return command


def _add_design_options(command: argparse.ArgumentParser) -> None:
    model = command.add_argument_group("samples, covariates and surveys").add_argument
    model("--by", metavar="NAME", help="the column of samples, whose shares may differ")
    model("--covariates", metavar="FORMULA", help="what the shares depend on, as 'age + C(party)'")
    model("--survey-weights", metavar="NAME", help="the column of a survey's weights")
    model("--clusters", metavar="NAME", help="the column of clusters, such as herds")
    model("--strata", metavar="NAME", help="the column of a survey's strata")
    model("--outcome", metavar="NAME", help="a column to summarise in each population")


def _add_label_and_repair_options(command: argparse.ArgumentParser) -> None:
    model = command.add_argument_group("labelled rows and repairs").add_argument
    model("--labels", metavar="NAME", help="the column of known populations, empty elsewhere")
    model("--labelled", type=Path, metavar="FILE", help="a reference, with its classes in --labels")
    model(
        "--labels-in-shares",
        action=argparse.BooleanOptionalAction,
        help="whether the shares are among all rows, labelled or not",
    )
    model("--no-repair", action="store_true", help="assume that the model holds: widen nothing")


def _add_common_options(command: argparse.ArgumentParser) -> None:
    command.add_argument("file", type=Path, help="a text, Excel, Parquet, Stata, SPSS or SAS file")

    model = command.add_argument_group("model").add_argument
    model("--columns", nargs="+", metavar="NAME", help="use only these columns")
    model("--exclude", nargs="+", metavar="NAME", default=[], help="leave these columns out")
    model("--counts", metavar="NAME", help="the column of how many individuals a row stands for")
    model("--bins", type=bins, default="auto", help="bins in each column (default: auto)")
    model("--tied", action="store_true", help="all columns share a distribution in a population")
    model("--blocks", nargs="+", metavar="A,B", default=[], help="groups of dependent columns")
    model("--seed", type=int, default=0, help="the random seed (default: 0)")

    output = command.add_argument_group("output").add_argument
    output("--prob", type=probability, default=0.95, help="the intervals' level (default: 0.95)")
    output("--methods", action="store_true", help="add a methods paragraph for a paper")
    output("--bvm", action="store_true", help="add the Bernstein-von Mises comparison")
    output("--json", action="store_true", help="print the summary as JSON")
    output("--save", type=Path, metavar="FILE.nc", help="save the fit, without its rows")
    output(
        "--save-rows",
        action="store_true",
        help="put each row's bins, label, and exact covariates and design in that file too",
    )
    output("--memberships", type=Path, metavar="FILE.csv", help="save each row's probabilities")
    output("--plots", type=Path, metavar="FOLDER", help="save the plots there, as PNG")

    reading = command.add_argument_group("reading the file").add_argument
    reading("--sheet", metavar="NAME", help="a workbook's sheet (default: the first visible one)")
    reading(
        "--encoding",
        default="utf-8-sig",
        help="the file's encoding (default: UTF-8, or what the file declares)",
    )
    reading("--separator", type=separator, help="a character, or 'tab' (default: detected)")
    reading(
        "--missing",
        nargs="*",
        metavar="CODE",
        help="codes for missing, as -9 or age=99; with none, odd-looking codes are real values",
    )
    reading(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether the table starts with names; without them, columns are 1, 2, ...",
    )


# argparse names these functions in its messages: "invalid probability value".
def bins(text: str) -> int | str:
    """A number of bins, or the word auto."""
    return text if text == "auto" else int(text)


def probability(text: str) -> float:
    """A number strictly between 0 and 1."""
    if not 0 < float(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not between 0 and 1")
    return float(text)


def separator(text: str) -> str:
    """One character. A tab may be spelt out."""
    if len(character := {"tab": "\t", "\\t": "\t"}.get(text, text)) != 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not one character")
    return character


def beta(text: str) -> tuple[float, float]:
    """The Beta parameters that are typed as A,B."""
    a, b = map(float, text.split(","))
    return a, b


def named_prior(text: str) -> tuple[str, float | tuple[float, float]]:
    """A test's name with its Beta parameters or its fixed value."""
    name, equals, prior = text.rpartition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not TEST=A,B or TEST=VALUE")
    return name, beta(prior) if "," in prior else float(prior)
