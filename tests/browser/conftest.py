import pytest
from jupyter_page import Page, start_browser, start_server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with start_server(tmp_path_factory.mktemp("jupyter")) as record:
        yield record


@pytest.fixture(scope="session")
def driver():
    with start_browser() as browser:
        yield browser


@pytest.fixture
def file_page(driver):
    """A window for pages that need no server."""
    size = driver.get_window_size()
    yield Page(driver, None)
    driver.set_window_size(**size)
    driver.get("about:blank")


@pytest.fixture
def page(file_page, server):
    """A window for JupyterLab. Its notebook's kernel is shut down afterwards."""
    page = Page(file_page.driver, server)
    yield page
    page.shut_down_kernel()
