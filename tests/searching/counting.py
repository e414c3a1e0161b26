"""A search that ends after so many models, whatever the machine's speed."""

from unittest import mock

import verify


def after_models(count, claim, **arguments):
    """The clock advances by 0.01 s for each model, so that shrinking has time for a thousand."""
    reports = []
    with mock.patch("time.monotonic", lambda: len(reports) / 100):
        return verify.falsify(claim, time_limit=count / 100, progress=reports.append, **arguments)
