import threading

import pytest

from mirror.config.render import RenderSettings, TranscribeSettings
from mirror.render import Renderer


@pytest.fixture(scope="session")
def render_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("render")


@pytest.fixture(scope="session")
def renderer(render_dir):
    renderer = Renderer(RenderSettings(workers=1), render_dir)
    yield renderer
    renderer.close()


@pytest.fixture
def render(renderer):
    return renderer.session("plain", TranscribeSettings(engine="none"), threading.Event()).render
