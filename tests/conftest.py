import pytest
from threadpoolctl import threadpool_limits
from typer.testing import CliRunner

from sparsebench.cli import app


@pytest.fixture(autouse=True, scope="session")
def _one_thread():
    import sklearn.linear_model  # noqa: F401 (loads the thread pools that are to be limited)

    with threadpool_limits(1):
        yield


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run the command line in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(app, [str(a) for a in arguments], catch_exceptions=False)


@pytest.fixture
def no_page(monkeypatch):
    """Leave out the figures and the page, in a test that reads neither."""
    monkeypatch.setattr("sparsebench.report.page.write_report", lambda folder: folder)
