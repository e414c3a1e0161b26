"""The `cmdp` command. Exit status: 0 yes, 1 no, 2 bad input, 3 undecided."""

import gc
import os
import sys
from collections.abc import Sequence

from verify.cli.parser import UsageError, make_parser


def main(arguments: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if arguments is None else arguments)
    gc.set_threshold(100_000)  # or else collecting takes longer than making the millions of rows of a policy
    try:
        options = make_parser().parse_args(words or ["--help"])
        from verify.cli.running import run

        status = run(options, words)
        sys.stdout.flush()
        return status
    except UsageError as error:
        print(ascii(str(error))[1:-1].replace("\\'", "'"), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\ncmdp: interrupted.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # as with `| head`; without this, Python complains again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
