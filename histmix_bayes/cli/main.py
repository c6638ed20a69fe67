"""`histmix fit FILE -k 3`: read a file, fit it, print the shares and save what was asked for."""

import re
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

from histmix_bayes.cli.arguments import build_parser
from histmix_bayes.cli.mistakes import refuse_mistakes


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command, and returns its exit status."""
    options = build_parser().parse_args(argv)
    try:
        refuse_mistakes(options)
        from histmix_bayes.cli.running import report_of  # PyMC, which takes seconds

        with warnings.catch_warnings(record=True) as caught, redirect_stdout(sys.stderr):
            report = report_of(options)
        for warning in caught:
            _print_message("warning", warning.message)
        encoding = sys.stdout.encoding or "utf-8"
        print(report.encode(encoding, "backslashreplace").decode(encoding))
    except KeyboardInterrupt:
        return 130
    except (ValueError, OSError) as error:
        _print_message("error", error)
        return 1
    except Exception as error:
        _print_message("error", f"{type(error).__name__}: {error}")
        return 1
    return 0


def _print_message(kind: str, message: Any) -> None:
    """Prints one line, in which the library's arguments are spelt as options."""
    line = re.sub(
        r"`(by|columns|labelled|labels|missing|positive|covariates)=?`",
        r"--\1",
        " ".join(str(message).split()),
    )
    line = re.sub(r"`positive=\{'?(.*?)'?: '?(.*?)'?\}`", r"--positive \1=\2", line)
    line = line.replace("`labels_in_shares=True`", "--labels-in-shares")
    line = re.sub(
        r"missing=\[(.*?)\]", lambda m: f"--missing {m[1].replace(', ', ' ')}".strip(), line
    )
    print(f"histmix: {kind}: {line}", file=sys.stderr)
