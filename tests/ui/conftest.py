import pytest

from forensics.library import remember_profile, samples, saved_profiles


@pytest.fixture(autouse=True)
def no_saved_profiles():
    """The tests share one home, in which a sample would remember a profile that one of them saved."""
    yield
    for case_id in samples():
        remember_profile(case_id, None)
    for path in saved_profiles().values():
        path.unlink()
