"""The flags by which `compare` and `study` write a table for a paper."""

from argparse import ArgumentParser


def add_table_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("a table for a paper (A,B are columns of runs.csv)")
    group.add_argument("--latex", metavar="FILE", help="write means over the seeds here, with their intervals")
    group.add_argument("--rows", metavar="A,B", help="its rows (default algorithm)")
    group.add_argument("--columns", metavar="A,B", help="its groups of columns (default model)")
    group.add_argument("--values", metavar="A,B", help="the columns in each group (default gap,violation)")
    group.add_argument("--caption", metavar="LATEX", help="its caption")
    group.add_argument("--label", metavar="NAME", help="its label (default tab:results)")
