import functools

import botocore.loaders
import pytest

from lab.cloud import control
from tests.support.on_cloud import Cloud


@pytest.fixture(scope="session")
def running_cloud():
    cloud = Cloud(control.start(0).url)
    with pytest.MonkeyPatch.context() as patch:
        # Each run would read EC2's model again, and pause between boto3's retries.
        patch.setattr(
            botocore.loaders.JSONFileLoader,
            "load_file",
            staticmethod(functools.cache(botocore.loaders.JSONFileLoader().load_file)),
        )
        patch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
        yield cloud
    cloud.ask("stop")


@pytest.fixture
def cloud(running_cloud, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", running_cloud.url)
    running_cloud.clear()
    return running_cloud
