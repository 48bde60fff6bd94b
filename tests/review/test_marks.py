from forensics.review.annotations import Marks
from tests.cases import build_case, chat


def test_the_latest_mark_counts_and_can_be_taken_back(make_case):
    marks = Marks(make_case(chat(("user", "a"), ("user", "b"), ("user", "c"))))
    assert marks.all() == {}
    for key, mark in ((1, "same"), (1, "new"), (2, "same"), (2, None)):
        marks.save(key, mark)
    assert marks.all() == {1: "new"}


def test_a_mark_follows_its_row_through_reloads(tmp_path):
    rows = chat(("user", "a"), ("user", "b", 2000), user="zed")
    Marks(build_case(tmp_path, rows)).save(1, "same")
    assert Marks(build_case(tmp_path, rows[:1])).all() == {}
    assert Marks(build_case(tmp_path, rows + chat(("user", "sorts first"), user="ann"))).all() == {2: "same"}
