import runpy
from pathlib import Path

import pytest


@pytest.mark.parametrize(("number", "share"), [(1, 0.3), (2, 0.2), (3, 0.3)])
def test_the_script_recovers_the_smaller_share(number, share):
    script = Path(__file__).parents[2] / "models" / f"simulation_{number}.py"
    smaller = runpy.run_path(str(script))["fit"].summary().iloc[1]
    assert smaller["sd"] < 0.03
    assert abs(smaller["mean"] - share) < 3 * smaller["sd"]
