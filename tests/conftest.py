import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the tests run one process per core

from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")
