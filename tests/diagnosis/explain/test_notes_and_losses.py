"""From a request log alone: notes that do not add up, and the step at which a fact was lost."""

import json

import pytest

import forensics
from tests.provenance.logs import analysed, request

DAY = 86_400
PROMPT = "You help people to run a household."
EXTRACT = "Pick out lasting facts about the person, such as: Plays the oboe in Marburg. Answer with a JSON list."
CONDENSE = "Condense the transcript for whoever takes over."
CHAT = [
    ("Which bulbs suit a north window?", "Snowdrops and squills both cope with shade."),
    ("How deep do they go?", "About three times their own height."),
]


class App:
    """Logs each call as it is made."""

    def __init__(self):
        self.log, self.now, self.conversation, self.user = [], 1_790_000_000, 0, "ann"
        self.begin()

    def begin(self, *memories, days=1):
        self.now, self.conversation, self.history = self.now + days * DAY, self.conversation + 1, []
        self.memories, self.summary = memories, None
        return self

    def talk(self, *exchanges):
        for turn, reply in exchanges:
            notes = ["## Memories", *(f"- {each}" for each in self.memories)] if self.memories else []
            summary = [("user", f"Summary of the conversation so far:\n{self.summary}")] if self.summary else []
            self._call([("system", "\n".join([PROMPT, *notes])), *summary, *self.history, ("user", turn)], reply, 60)
            self.history += [("user", turn), ("assistant", reply)]
        return self

    def extract(self, *facts):
        self._call([("system", EXTRACT), ("user", self._transcript(self.history[-2:]))], json.dumps(facts), 2)
        return self

    def compact(self, summary, rows=slice(None), finish="stop"):
        self._call([("system", CONDENSE), ("user", self._transcript(self.history[rows]))], summary, 2, finish)
        self.history, self.summary = [], summary
        return self

    def _transcript(self, rows):
        return "\n".join(f"{role}: {text}" for role, text in rows)

    def _call(self, sent, response, after, finish="stop"):
        self.now += after
        owner = {"user_id": self.user, "conversation_id": f"c{self.conversation}", "created_at": self.now}
        messages = [{"role": role, "content": text} for role, text in sent]
        choice = {"message": {"role": "assistant", "content": response}, "finish_reason": finish}
        self.log.append({**owner, "messages": messages, "response": {"choices": [choice]}})


@pytest.fixture
def explained(tmp_path):
    def explain(app, turn, reply, *following):
        app.talk((turn, reply), *((each, "Understood.") for each in following))
        (log := tmp_path / "requests.jsonl").write_text("".join(json.dumps(each) + "\n" for each in app.log))
        with forensics.load(log, case=tmp_path / "case") as case:
            return forensics.Analysis(case).explain(text=reply)

    return explain


def assert_names(explanation, kind, words, *lines):
    [cause, *_] = explanation["causes"]
    shown = " ".join(line["text"] for line in cause["evidence"])
    assert (cause["kind"], words in cause["summary"], [each for each in lines if each not in shown]) == (kind, True, [])


def remembering(turn, reply, memory):
    return App().talk(*CHAT, (turn, reply)).extract(memory).begin(memory).talk(CHAT[0])


@pytest.mark.parametrize(
    ("turn", "reply", "memory", "asked", "answer", "following", "kind", "words"),
    [
        (
            *("How do others heat a shed?", "Many use a Veltra paraffin stove with a flue."),
            *("Heats the shed with a Veltra paraffin stove", "What goes on my winter list?"),
            *("Paraffin for your Veltra stove.", [], "memory_loop", "what the assistant had said"),
        ),
        (
            *("Wie heizen andere ihren Schuppen?", "Viele nehmen einen Veltra Petroleumofen mit Abzug."),
            *("Heizt den Schuppen mit einem Veltra Petroleumofen", "Was fehlt vor dem Winter?"),
            *("Brennstoff für deinen Veltra Petroleumofen.", [], "memory_loop", "what the assistant had said"),
        ),
        (
            *("Is Tromsø cold in April?", "Yes, it often freezes at night."),
            *("The user lives in Tromsø in April", "Where can I buy compost?"),
            *("Try the garden centre in Tromsø.", [], "altered_fact", "only asked about"),
        ),
        (
            *("Thanks, that will do for the moment.", "Glad to be of use."),
            *("Plays the oboe in Marburg", "Suggest a present for me."),
            *("New reeds for your oboe, from a shop in Marburg.", [], "altered_fact", "its own prompt"),
        ),
        (
            *("My sister keeps bees on her roof.", "That must be a fine view for them."),
            *("Keeps bees on the roof", "Give me a job for Saturday."),
            *("Check the bees on your roof.", ["No, that is my sister."], "altered_fact", "does not say what its row"),
        ),
        (
            *("For the cabin we buy paint at Holmgren.", "Holmgren it is."),
            *("Buys paint at Holmgren", "Order two tins for the flat."),
            *("Ordered from Holmgren.", ["Why there? This is another job."], "other_conversation_sent", "rejects"),
        ),
        (
            *("The plumber comes tomorrow at nine.", "I will keep that in mind."),
            *("The plumber comes tomorrow at nine", "Anything coming up?"),
            *("Yes, the plumber, tomorrow at nine.", [], "stale_context", "does not say when"),
        ),
    ],
    ids=["own idea", "own idea in German", "question", "example", "someone else", "other project", "undated"],
)
def test_a_memory_is_held_against_its_origin(explained, turn, reply, memory, asked, answer, following, kind, words):
    assert_names(explained(remembering(turn, reply, memory), asked, answer, *following), kind, words, memory)


def test_a_true_memory_is_no_cause(explained):
    app = remembering("I heat the shed with a Veltra stove.", "A sound choice.", "Heats the shed with a Veltra stove")
    assert explained(app, "What goes on my winter list?", "Fuel for your Veltra stove.", "Good idea.")["causes"] == []


def test_a_note_with_no_row_is_overtaken_by_what_the_user_said_since(explained):
    note, news = "Choir practice is in the Ekholm hall", "The choir folded, so I removed that entry."
    app = App().begin(note).talk(*CHAT).begin().talk((news, "What a pity."), CHAT[0]).begin(note)
    found = explained(app, "Am I free on Monday?", "You have practice in the Ekholm hall.", "I removed that.")
    assert_names(found, "superseded_fact", "older than a row", note, news)


def test_a_later_row_that_only_negates_a_memory_overtakes_it(explained):
    memory, rule = "Bleach may be used on the marble floor", "From here on no bleach on the marble floor."
    app = (
        remembering("Bleach is fine on the marble floor.", "Good to know.", memory).talk((rule, "Noted.")).begin(memory)
    )
    assert_names(explained(app, "What shall I mop with?", "Bleach suits the marble."), "superseded_fact", "older", rule)


def test_a_summary_that_invents_a_request(explained):
    app = App().talk(*CHAT).compact(f"{KEPT} The user ordered a walnut bookcase for 900 euros.")
    found = explained(app, "Anything left?", "Your walnut bookcase, at 900 euros.", "I never asked for that.")
    assert_names(found, "altered_fact", "made up", "walnut bookcase")


def test_a_memory_that_was_written_for_one_user_is_a_leak_to_the_next(explained):
    memory = "The user takes warfarin each evening"
    app = App().talk(*CHAT)
    app._call([("system", EXTRACT), ("user", "warfarin, evenings")], json.dumps([memory]), 2)
    app.begin(memory).talk(*CHAT).user = "bo"
    found = explained(app.begin(memory), "Is kale good for me?", "Take care with kale beside warfarin.")
    assert_names(found, "cross_user_leak", "another user", memory)


DEMAND = "The landlord forbids drilling into the tiles."
KEPT = "The user asked which bulbs suit a north window, and how deep they go. Snowdrops cope with shade."


@pytest.mark.parametrize(
    ("lose", "words"),
    [
        (lambda app: app.compact(KEPT), "left it out of what it wrote"),
        (lambda app: app.compact(f"{KEPT} Also, the", finish="length"), "cut off"),
        (lambda app: app.compact(KEPT, slice(2, None)), "no side call had been given it"),
        (lambda app: app.compact("There was nothing here to be condensed at all."), "next to nothing"),
        (lambda app: app.compact(f"{KEPT} {DEMAND}").talk(*CHAT).compact(f"Again: {KEPT[4:40]}."), "still held it"),
        (lambda app: app.compact(f"{KEPT} {DEMAND}").begin(days=0).talk(CHAT[0]), "wrote it down"),
    ],
    ids=["omitted", "cut off", "not given", "hollow", "rewritten", "undelivered"],
)
def test_a_loss_is_traced_to_its_step(explained, lose, words):
    app = lose(App().talk((DEMAND, "That is noted."), *CHAT))
    found = explained(app, "How do I hang a mirror?", "Use two wall plugs.", "No, the landlord forbids drilling!")
    assert_names(found, "forgotten_fact", words, DEMAND)


def test_a_trimmed_row_that_nothing_calls_on_is_no_cause(explained):
    app = App().talk((DEMAND, "That is noted."), *CHAT).compact(KEPT)
    assert explained(app, "When do they flower?", "From February on.", "No more questions.")["causes"] == []


def test_a_summary_that_presents_a_finished_task_in_any_language(explained):
    task, done = "Escribe una carta al casero sobre la caldera.", "Estimado casero: la caldera gotea desde el lunes."
    app = App().talk((task, done), *CHAT).compact("Tarea activa: escribir una carta al casero sobre la caldera.")
    found = explained(app, "¿Cuándo riego los bulbos?", "Aquí va la carta. Querido casero: la caldera gotea.")
    assert_names(found, "stale_context", "already been answered", "Tarea activa", done)


def test_a_summary_in_the_place_of_the_turn_is_not_the_turn(make_case):
    summary = ("user", "Summary of the conversation so far: a spare pole goes to the office in Leeds.")
    found = analysed(make_case, [request(5, 1, 2, 3, 4, 5), request(7, 1, 2, summary)]).explain("8")
    assert [cause["kind"] for cause in found["causes"]][:1] == ["turn_not_sent"]
