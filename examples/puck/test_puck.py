import pytest

import evergym

CHECKS = evergym.checks("example/Puck-v0") + evergym.checks("cem", "example/Puck-v0")


@pytest.mark.parametrize("check", CHECKS, ids=str)
def test_conformance(check):
    check()
