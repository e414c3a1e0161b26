from concurrent.futures import Future

import pytest

import verify


class InlineExecutor:
    def __init__(self, *_, **__):
        pass

    def submit(self, function, *arguments):
        future = Future()
        future.set_result(function(*arguments))
        return future

    def shutdown(self, **_):
        pass


@pytest.fixture
def inline(tmp_path):
    """Runs a study's text without starting processes."""

    def run(text, out="out", **options):
        (tmp_path / "study.toml").write_text(text, encoding="utf-8")
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("loky.ProcessPoolExecutor", InlineExecutor)
            return verify.study(tmp_path / "study.toml", tmp_path / out, **options)

    return run
