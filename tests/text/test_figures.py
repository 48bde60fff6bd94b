import pytest

from forensics.text.figures import respelled
from forensics.text.matching import stems


@pytest.mark.parametrize(
    ("value", "original", "is_same"),
    [
        ("25k", "above EUR 25,000", True),
        ("1.5 million", "1,500,000 units", True),
        ("25,000", "about 25k", True),
        ("03", "on 31 March", True),
        ("05", "on 2 May", True),
        ("March", "2027-03-31", True),
        ("14:00", "at 2pm", True),
        ("14:30", "at 2:30", True),
        ("3rd", "floor 3", True),
        ("25k", "above EUR 2,500", False),
        ("04", "on 31 March", False),
        ("14:30", "at 2pm", False),
    ],
)
def test_a_figure_is_known_in_its_other_spellings(value, original, is_same):
    assert (respelled(stems(value), value, original) == stems(value)) is is_same
