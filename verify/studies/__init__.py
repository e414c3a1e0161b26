"""Sweeps of models × algorithms × parameters × seeds, which resume where they stopped.

file → spec → plan → schedule → a pool of workers (tasks, trial) → journal → result
"""

import contextlib
import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from cmdp_lp import InputError, limits
from cmdp_lp.formats.files import Location
from cmdp_lp.numerals import whole
from cmdp_lp.progress import Listener, Progress, ignore

if TYPE_CHECKING:
    from verify.studies.result import Study
    from verify.studies.tasks import Pool

_JOBS = 1024


def study(
    path: Location,
    out: Location,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Listener = ignore,
) -> "Study":
    """Run what the study file asks and the folder `out` lacks, and write the report there.

    The runs go to `jobs` local processes, by default one for each core, or to the Dask `scheduler` at an address.
    """
    from verify.studies.journal import open_journal
    from verify.studies.plan import Plan
    from verify.studies.result import Study
    from verify.studies.schedule import Schedule

    if jobs is not None and scheduler is not None:
        raise InputError("Give only one of --jobs and --scheduler.")
    if jobs is not None:
        limits.require_within("jobs", jobs := whole(jobs, "The number of jobs (--jobs)", 1), _JOBS)
    plan = Plan.read(path)
    with open_journal(Path(out)) as journal:
        schedule = Schedule(plan, journal)
        if schedule.missing:
            with contextlib.closing(_pool(jobs, scheduler, schedule.missing)) as pool:
                schedule.run(pool, progress)
        progress(Progress("study", 1.0, "writing the report"))
        command = shlex.join(["cmdp", "study", os.fspath(path), "--out", os.fspath(out)])
        result = Study.of(plan, journal, Path(path).stem, command, schedule.missing)
        result.publish(Path(out), journal)
    return result


def _pool(jobs: int | None, scheduler: str | None, runs: int) -> "Pool":
    if scheduler is not None:
        from verify.studies.cluster import Cluster

        return Cluster(scheduler)
    from verify.studies.processes import Processes, available_cores

    return Processes(min(jobs or available_cores(), runs))
