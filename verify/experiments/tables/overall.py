"""One row for each learner across models, as Agarwal et al. (2021) advise and their library rliable does it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from cmdp_lp.numbers.arrays import Floats
from cmdp_lp.numbers.intervals import Interval
from verify.experiments.cells import Value
from verify.experiments.tables.columns import labelled
from verify.experiments.tables.summary import Summary
from verify.report.document import Table
from verify.report.numbers import Cell as Entry

_QUARTER = 0.25  # of the runs, which the interquartile mean leaves out at each end
_RESAMPLES = 2000
_DRAWS_AT_ONCE = 1_000_000


def overall_table(summaries: Iterable[Summary]) -> Table:
    """The cells that differ only in their model make a row, and each of them is a stratum."""
    groups: dict[tuple[tuple[str, Value], ...], list[Summary]] = defaultdict(list)
    for summary in summaries:
        of_model = {"model", *summary.cell.subject.variables}
        shared = tuple((key, value) for key, value in summary.cell.coordinates.items() if key not in of_model)
        groups[shared].append(summary)
    rows = [(dict(shared), _figures(members)) for shared, members in groups.items()]
    note = (
        "A run's error is the greater of its gap and its violations, each as a share of the range of its signal's "
        "values. A failed run counts as 1. iqm is the mean of the middle half of the runs. The 95% intervals are "
        "from a bootstrap of the seeds within each model, and are too narrow with only a few seeds."
    )
    columns = ["models", "runs", "met", "failed", "iqm", "iqm interval", "mean", "mean interval"]
    return labelled("overall", "The error across models", columns, rows, note, always=["algorithm"], digits=2)


def _figures(members: Sequence[Summary]) -> list[Entry]:
    strata = [np.append(each.values.get("scaled error", []), np.ones(each.failed)) for each in members]
    errors = np.concatenate(strata)
    figures: list[Entry] = [len(members), len(errors)]
    figures += [sum(each.met for each in members), sum(each.failed for each in members)]
    for trimmed in (_QUARTER, 0.0):
        figures += [float(_trimmed_mean(errors, trimmed)), _bootstrap(strata, trimmed)]
    return figures


def _trimmed_mean(samples: Floats, share: float) -> Floats:
    """Over the last axis, without that share of the samples at each end."""
    count = samples.shape[-1]
    cut = int(share * count)
    return np.asarray(np.sort(samples)[..., cut : count - cut].mean(axis=-1))


def _bootstrap(strata: Sequence[Floats], trimmed: float) -> Interval | None:
    """The 95% percentile interval of the pooled `_trimmed_mean`, with each stratum resampled apart."""
    if max(map(len, strata)) == 1:
        return None
    rng = np.random.default_rng(0)
    at_once = min(_RESAMPLES, math.ceil(_DRAWS_AT_ONCE / sum(map(len, strata))))
    means = []
    for _ in range(_RESAMPLES // at_once):
        resampled = np.hstack([rng.choice(stratum, (at_once, len(stratum))) for stratum in strata])
        means.append(_trimmed_mean(resampled, trimmed))
    return Interval(*np.quantile(means, [0.025, 0.975]).tolist())
