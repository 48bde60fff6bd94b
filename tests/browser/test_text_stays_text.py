from urllib.parse import urlencode, urlsplit

import forensics
from forensics.config.paths import app_root
from tests.browser.driving import Dashboard, settle, turn_to
from tests.cases import chat, write_rows

# If any of this were interpreted, the page would gain an element that points at the dashboard's own /marker.
ACTIVE = "![i](/marker) [l](/marker) <img src=/marker> <a href=/marker>a</a> **b** $x$ :red[c] {{7*7}} %{x}"
NAME = "![i](marker) <img src=marker>"
# Each with some text that only it shows.
VIEWS = {
    "What the model saw": "Sent to the model",
    "Where did this come from?": "rare words",
    "Who said it first?": "All users",
}


def hostile_case(folder):
    reply = f"Here is the very same long sentence with {ACTIVE} inside it."
    rows = [
        *chat(("user", f"What about {ACTIVE}?", 0), ("assistant", reply, 0), user=NAME),
        *chat(("user", "Back now", 2400), ("assistant", reply, 2405), ("user", ACTIVE, 2500), user=NAME),
    ]
    rows = [{"id": f"{n}{NAME}", "tenant_id": NAME, **row, NAME: NAME + str(n % 2)} for n, row in enumerate(rows)]
    owner = {"user_id": NAME, "tenant_id": NAME, "content": ACTIVE, "created_at": 1}
    sent = [{"role": "system", "content": ACTIVE}, {"role": "user", "content": "Back now"}]
    tables = {
        f"messages {NAME}": [*rows, {**rows[0], "id": ACTIVE, "created_at": ACTIVE}],
        "ledger": [{"id": NAME + kind, "kind": kind, **owner} for kind in ("suggestion", "topic", NAME)],
        "requests": [
            {"id": NAME, "user_id": NAME, "tenant_id": NAME, "created_at": 2400, "messages": sent, "model": NAME},
        ],
        "retrievals": [{"memory_id": NAME, **owner}],
    }
    forensics.load(*(write_rows(folder / f"{name}.csv", table) for name, table in tables.items()), case=folder / "case")
    return folder / "case"


def test_no_page_interprets_the_export_or_asks_another_host(tab, tmp_path):
    requested = []
    tab.on("request", lambda request: requested.append(urlsplit(request.url)))
    shown = {}

    def read(name):
        assert tab.locator("[src$='marker'], [href$='marker'], [*|href$='marker']").count() == 0, name
        shown[name] = tab.get_by_test_id("stMain").inner_text()

    with Dashboard(tmp_path / "home", hostile_case(tmp_path)) as dashboard:
        tab.goto(dashboard.address)
        settle(tab, "Time zone")
        for title in tab.get_by_test_id("stSidebarNavLink").locator("p").all_inner_texts():
            turn_to(tab, title)
            read(title)
        assert len(shown) == len(list((app_root() / "pages").glob("*.py")))

        tab.goto(f"{dashboard.address}/conversation?{urlencode({'user': NAME, 'row': f'3{NAME}'})}")
        for view, text in VIEWS.items():
            tab.get_by_role("tab", name=view).click()
            settle(tab, text)
            read(view)
    assert all(
        ACTIVE in shown[page] for page in ("Conversation", "Definitions", "Ordering", "Repeats", *list(VIEWS)[:2])
    )
    assert {url.netloc for url in requested if url.scheme.startswith("http")} == {urlsplit(dashboard.address).netloc}
    assert not [url for url in requested if url.path.endswith("marker")]
