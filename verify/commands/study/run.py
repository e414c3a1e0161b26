"""`study`: a sweep from a file, which resumes where it stopped."""

import contextlib
import os
import shlex
from pathlib import Path
from typing import Any

from cmdp_lp import InputError
from cmdp_lp.errors import argument
from cmdp_lp.inputs import limits
from cmdp_lp.inputs.files import Location, guarding_inputs, will_write
from cmdp_lp.inputs.numerals import whole
from cmdp_lp.progress import Listener, Progress, ignore
from primal_dual.engine import plugins
from verify.commands.study.journal import JOURNAL, open_journal
from verify.commands.study.plan import StudyPlan
from verify.commands.study.result import Study, files_of
from verify.experiments.experiment import Experiment, Stage
from verify.experiments.tables.means import table_writer
from verify.experiments.workers.cluster import Cluster
from verify.experiments.workers.pool import Pool
from verify.experiments.workers.processes import Processes
from verify.report.outputs import reserve

_JOBS = 1024


def study(
    path: Location,
    out: Location,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Listener = ignore,
) -> Study:
    """Run what the study file asks and the folder `out` lacks, and write the report there.

    The runs go to `jobs` local processes, by default one for each core, or to the Dask `scheduler` at an address.

    >>> from pathlib import Path
    >>> _ = Path("sweep.toml").write_text('models = ["example:rover"]\\nalgorithms = ["plug-in"]\\nseeds = 2')
    >>> verify.study("sweep.toml", "sweep", jobs=1).runs
    2
    """
    if jobs is not None and scheduler is not None:
        raise InputError(f"Give only one of {argument('jobs')} and {argument('scheduler')}.")
    if jobs is not None:
        jobs = whole(jobs, argument("jobs"), 1)
        limits.require_within("jobs", jobs, _JOBS)
    optima: dict[str, bytes] = {}

    def complete(stage: Stage) -> None:
        workers = Processes(jobs, stage.missing) if scheduler is None else Cluster(scheduler, progress)
        with contextlib.closing(workers):
            Pool(workers, list(plan.sources.values()), stage).complete(optima)

    with guarding_inputs():
        plan = StudyPlan.read(path)
        reserve(out, files_of(plan))
        will_write(Path(out, JOURNAL))
        with open_journal(Path(out)) as journal:
            experiment = Experiment(plan.cells, journal)
            computed = experiment.run(complete, progress)
            progress(Progress("study", 1.0, "writing the report"))
            words = ["cmdp", "study", os.fspath(path), *plugins.flags_for(plan.sources), "--out", os.fspath(out)]
            result = Study.of(plan, experiment, Path(path).stem, shlex.join(words), computed)
            result.save(out)
    return result


def from_flags(**flags: Any) -> Study:
    write_table = table_writer(flags)
    result = study(**flags)
    write_table(result)
    return result
