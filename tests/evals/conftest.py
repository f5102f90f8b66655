import pytest

from tacit.evals.worlds.company import generate_company


@pytest.fixture(scope="session")
def company():
    return generate_company()
