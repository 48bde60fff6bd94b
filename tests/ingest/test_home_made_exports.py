"""Tables and JSON as apps of no known product write them."""

import json

import pytest

from forensics.config.errors import ForensicsError
from forensics.ingest.fields.guessing import guess_mapping
from tests.ingest.loading import HEADER, TIDY, load

AT = "2026-07-14 09:15:0"
EPOCH = 1784020500
TURNS = [("user", "hi"), ("assistant", "hello")]


def as_json(document):
    return {"export.json": json.dumps(document)}


@pytest.mark.parametrize(
    ("column", "field"),
    [
        ("isUserMessage", "role"),
        ("author_is_bot", "role"),
        ("telegram_user_id", "user_id"),
        ("user.$oid", "user_id"),
        ("_id.$oid", "id"),
        ("createdAt.$date.$numberLong", "created_at"),
        ("timestamp.N", "created_at"),
        ("fields.uid.stringValue", "user_id"),
    ],
)
def test_a_column_is_known_by_its_name(column, field):
    assert guess_mapping("messages", ["updatedAt.$date", "text", column], {}, {})[field] == column


def test_a_prefix_on_every_column_is_passed_over():
    mapping = guess_mapping("messages", ["msg_id", "msg_user_id", "msg_role", "msg_content"], {}, {})
    assert mapping == {field: f"msg_{field}" for field in ("id", "user_id", "role", "content")}


def test_columns_named_after_the_two_sides_are_a_question_and_its_answer(tmp_path):
    assert load(tmp_path, "session,user,assistant\ns1,hi,hello\n").messages("role, content") == TURNS


def test_the_recipients_role_is_not_the_messages(tmp_path):
    sides = [("user", "bot", "hi"), ("bot", "user", "hello")]
    rows = [{"recipient": {"role": to}, "from": {"role": by}, "text": text} for by, to, text in sides]
    assert load(tmp_path, as_json(rows)).messages("role, content") == TURNS


def test_in_a_log_of_who_wrote_to_whom_the_user_is_whoever_is_not_the_bot(tmp_path):
    body = "From,To,Body,Direction\nann,shop,hi,inbound\nshop,ann,hello,outbound-api\n"
    assert load(tmp_path, body).messages("user_id, role") == [("ann", "user"), ("ann", "assistant")]


@pytest.mark.parametrize("row", ["ann,user,hi,Hello there", "ann,member,hi,Hello there"])
def test_beside_replies_a_sender_is_the_user_and_a_role_is_only_theirs(tmp_path, row):
    loaded = load(tmp_path, f"sender,role,message,response\n{row}\n")
    assert loaded.messages("user_id, role, content") == [("ann", "user", "hi"), ("ann", "assistant", "Hello there")]


def test_a_recipient_that_never_writes_is_not_a_user(tmp_path):
    body = "sender_id,recipient_id,role,text\nann,page,user,hi\nann,page,assistant,hello\n"
    assert load(tmp_path, body).messages("user_id") == ["ann", "ann"]


def test_one_role_may_be_given_to_every_other_sender(tmp_path):
    body = "sender,recipient,text\n" + "".join(f"u{n},shop,hi\nshop,u{n},hello\n" for n in range(250)) + ",shop,lost\n"
    loaded = load(tmp_path, body, roles={"shop": "assistant", "*": "user"})
    assert loaded.messages("role, content") == TURNS * 250
    assert (len(set(loaded.messages("user_id"))), loaded.counts()) == (250, (501, 500, 0, 1))


def test_a_bots_own_account_does_not_part_its_replies_from_the_questions(tmp_path):
    loaded = load(tmp_path, "chat_id,user_id,role,text\nc1,ann,Role.USER,hi\nc1,999,Role.ASSISTANT,hello\n")
    assert loaded.messages("user_id, role") == [("ann", "user"), ("ann", "assistant")]
    assert "names each message's author" in loaded.warnings


def test_a_file_with_one_side_only_says_so(tmp_path):
    assert (
        "only the user's side" in load(tmp_path, "user_id,role,text,said_back\n" + "ann,user,hi,hello\n" * 20).warnings
    )


def test_a_json_column_gives_its_words_but_a_reply_in_json_is_quoted(tmp_path):
    parts = '"[{""type"": ""reasoning"", ""text"": ""hm""}, {""type"": ""text"", ""text"": ""hello""}]"'
    assert (
        load(tmp_path, "role,content\n" + f'user,"""hi"""\nassistant,{parts}\n' * 2).messages("role, content")
        == TURNS * 2
    )
    among_words = load(tmp_path, "role,content\n" + "user,hi\n" * 5 + f"assistant,{parts}\n")
    assert among_words.messages("content")[-1].startswith('[{"type": "reasoning"')


def test_an_answer_kept_as_an_object_gives_its_text(tmp_path):
    rows = [{"prompt": "hi", "response": {"text": "hello", "tokens": 3}}] * 4
    assert load(tmp_path, as_json(rows)).messages("role, content") == TURNS * 4


def test_a_role_column_with_one_value_yields_to_one_that_tells_the_sides_apart(tmp_path):
    assert load(tmp_path, "role,is_bot,text\nuser,0,hi\nuser,1,hello\n").messages("role, content") == TURNS


def test_a_join_gives_the_messages_own_time_or_says_that_it_may_not(tmp_path):
    row = f"\nuser,hi,2026-01-01,{AT}1\n"
    for header in ("role,text,created_at,message_created_at", "role,text,created_date,event_time"):
        assert load(tmp_path, header + row).messages("created_at::VARCHAR") == [f"{AT}1"]
    twins = load(tmp_path, f"role,text,created_at,created_at\nuser,hi,{AT}0,{AT}1\n")
    assert "--map 'created_at=created_at (4)'" in twins.warnings


def test_a_column_of_text_that_is_empty_throughout_says_so(tmp_path):
    assert "'content' is empty in every row" in load(tmp_path, "role,content,words\nuser,,hi\n").warnings


def test_numbers_that_do_not_count_from_1970(tmp_path):
    ticks = (EPOCH + 62_135_596_800) * 10**7
    assert load(tmp_path, f"role,text,time\nuser,hi,{ticks}\n").messages("created_at::VARCHAR") == [f"{AT}0"]
    assert "before 2000" in load(tmp_path, "role,text,time\nuser,hi,805713300\n").warnings


def test_a_nil_parent_is_no_parent(tmp_path):
    body = "id,parent_id,role,text\na,00000000-0000-0000-0000-000000000000,user,hi\nb,a,assistant,hello\n"
    assert load(tmp_path, body).messages("parent_id") == [None, "a"]


def test_files_that_name_no_user_stay_apart(tmp_path):
    loaded = load(tmp_path, dict.fromkeys(["a.csv", "b.csv"], f"role,text,time\nuser,hi,{AT}1\n"))
    assert loaded.messages("user_id") == ["a.csv", "b.csv"]
    assert loaded.warnings.count("each file is read as one user") == 1


def test_conversations_filed_under_their_ids_keep_their_users(tmp_path):
    messages = [{"role": role, "content": text} for role, text in TURNS]
    sessions = {name: {"user_id": "ann", "messages": messages} for name in ("c1", "c2")}
    loaded = load(tmp_path, as_json({"sessions": sessions}))
    assert loaded.messages("user_id, conversation_id") == [("ann", "c1")] * 2 + [("ann", "c2")] * 2


def test_a_user_may_hold_a_list_of_conversations(tmp_path):
    chat = {"messages": [{"role": role, "content": text} for role, text in TURNS]}
    users = [{"email": "ann", "chats": [chat, chat]}, {"email": "bob", "chats": []}, {"email": "cy", "chats": "?"}]
    loaded = load(tmp_path, as_json(users))
    assert loaded.messages("user_id, conversation_id") == [("ann", "1.1")] * 2 + [("ann", "1.2")] * 2
    assert loaded.counts() == (6, 4, 1, 1)


def test_a_firestore_time_keeps_its_fraction(tmp_path):
    row = {"role": "user", "text": "hi", "createdAt": {"_seconds": EPOCH, "_nanoseconds": 5_000_000}}
    assert load(tmp_path, as_json([row])).messages("created_at::VARCHAR") == [f"{AT}0.005"]


def test_messages_filed_under_their_ids_are_all_accounted_for(tmp_path):
    filed = {f"-N{n}": {"sender": role, "text": text} for n, (role, text) in enumerate(TURNS)}
    chats = {"c1": {"uid": "ann", "log": filed}, "c2": {"uid": "ann", "log": filed | {"-N2": {"image": "a.png"}}}}
    loaded = load(tmp_path, as_json({"chats": chats, "settings": {"theme": {"dark": True}}}))
    assert loaded.messages("user_id, conversation_id, id, content") == [
        ("ann", chat, f"-N{n}", text) for chat in chats for n, (_, text) in enumerate(TURNS)
    ]
    assert loaded.counts() == (5, 4, 0, 1)


def test_a_log_of_model_calls_beside_the_messages_is_requests(tmp_path):
    request = {"model": "m", "messages": [{"role": "user", "content": "Hello"}]}
    calls = [{"timestamp": f"{AT}3", "user": "ann", "request": request, "response": "Hi"}]
    loaded = load(tmp_path, {"messages.csv": TIDY} | as_json(calls))
    assert (loaded.counts(), loaded.counts("requests")) == ((2, 2, 0, 0), (1, 1, 0, 0))


def test_a_snapshot_may_hold_postgresql_arrays(tmp_path):
    state = f'user_id\tsuggestions\tconstraints\tupdated_at\nann\t{{tea,"nuts, \\"raw\\"",NULL}}\t{{}}\t{AT}9\n'
    loaded = load(tmp_path, {"messages.csv": TIDY, "state.tsv": state})
    assert sorted(loaded.rows("SELECT kind, content FROM ledger")) == [
        ("suggestion", 'nuts, "raw"'),
        ("suggestion", "tea"),
    ]


def test_two_lists_of_a_ledger_may_use_the_same_ids(tmp_path):
    entry = f"id,user_id,content,created_at\n1,ann,tea,{AT}1\n"
    files = {"messages.csv": TIDY, "session_suggestions.csv": entry, "session_ledger.csv": entry}
    assert load(tmp_path, files).info.warnings == []


@pytest.mark.parametrize(("written", "stored"), [(r"a\n\nb C:\\new", "a\n\nb C:\\new"), (r"C:\new", r"C:\new")])
def test_backslashes_between_tabs_are_escapes_only_if_they_surely_are(tmp_path, written, stored):
    loaded = load(tmp_path, f"user_id\trole\tcontent\nann\tuser\t{written}\n")
    assert loaded.messages("content") == [stored]
    assert ("line break" in loaded.warnings) == (written != stored)


@pytest.mark.parametrize(
    ("column", "timezone", "warns"),
    [
        ("Time (Europe/Berlin)", "UTC", True),
        ("created_at_pst", "UTC", True),
        ("CreatedOnUtc", "Asia/Tokyo", True),
        ("CreatedOnUtc", "UTC", False),
        ("Time (JST)", "Asia/Tokyo", False),
        ("request_time", "UTC", False),
    ],
)
def test_a_zone_in_a_columns_name_is_not_passed_over(tmp_path, column, timezone, warns):
    loaded = load(tmp_path, TIDY.replace("created_at", column), timezone=timezone)
    assert ("--timezone" in loaded.warnings) == warns


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (" role | content\n------+---------\n user | hi\n(1 row)\n", "psql --csv"),
        ("+------+---------+\n| role | content |\n+------+---------+\n| user | hi      |\n", "drawn for the screen"),
        ("type,input,output\nuser_message,,hi\nassistant_message,,hello\n", "--map content=COLUMN"),
        (TIDY.removeprefix(HEADER), "no header"),
        (HEADER + "1,ann,user,hi,15:02.4\n", "cut off the date"),
    ],
)
def test_what_cannot_be_read_exactly_is_refused_with_its_cure(tmp_path, content, cause):
    with pytest.raises(ForensicsError, match=cause):
        load(tmp_path, content)
