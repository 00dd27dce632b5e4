import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets, which are not part of the project."""
    folder = os.environ.get("LRMODEL_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("the public data sets are absent: set LRMODEL_DATA to their folder")
    return Path(folder)
