import pytest
from support import stand_in
from support.device_arrays import OnStandIn

import opsmith


@pytest.fixture
def device():
    """A `Framework` whose arrays are on the stand-in. No error of a kernel may be left over."""
    with stand_in.in_use():
        yield OnStandIn()
        opsmith.synchronize()
