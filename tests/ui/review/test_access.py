import io
import mimetypes
import socket

import pandas as pd
import pytest
from PIL import Image

from labelstore import InputError
from labelstore.ui.review.access import Access
from tests.support.pictures import file_of, noise
from tests.support.reviewing import ORIGIN, card_of, client_of, kept_open
from tests.support.stores import command, rows

TOKEN = "a-token-for-this-test"
REVIEWER = {"task": "animals", "reviewer": "first"}


@pytest.fixture(scope="module")
def animals(copy_animals):
    store = copy_animals()
    with kept_open(store):
        yield store


def test_scripts_keep_their_type_whatever_windows_registry_says(animals):
    mimetypes.add_type("text/plain", ".js")
    served = client_of(animals).get("/static/page.js")
    assert served.headers["content-type"].startswith("text/javascript")


def test_only_known_host_names_are_answered(animals):
    client = client_of(animals)
    for host, status in [
        ("localhost:9000", 200),
        ("[::1]:8765", 200),
        ("other.example", 400),
        ("localhost.other.example:8765", 400),
        ("127.0.0.1.other.example", 400),
    ]:
        assert client.get("/", headers={"Host": host}).status_code == status, host


@pytest.mark.parametrize("origin", ["http://other.example", "http://127.0.0.1:1", "null", ""])
def test_another_site_cannot_decide(animals, origin):
    sent = REVIEWER | {"choices": [{"id": 0, "version": 0, "action": "remove"}]}
    answer = client_of(animals).post("/api/decisions", json=sent, headers={"Origin": origin})
    assert answer.status_code == 403
    assert not rows(animals, "SELECT 1 FROM decisions")


def test_every_answer_forbids_inline_and_outside_code(animals):
    client = client_of(animals)
    for path in ("/", "/static/queue.js", "/item?name=none", "/nowhere"):
        policy = client.get(path).headers["content-security-policy"]
        assert policy.startswith("default-src 'none'; script-src 'self';")
        assert "unsafe" not in policy


def test_an_address_that_others_can_reach_always_gets_a_token():
    for host in ("127.0.0.1", "::1", "localhost"):
        assert Access.of(host).token is None
    for host in ("0.0.0.0", "::", "", "192.0.2.1", "labels.example"):
        assert len(Access.of(host).token) >= 32
    assert Access.of("127.0.0.1", names=["proxy.example"]).token
    with pytest.raises(InputError, match="16 characters"):
        Access.of("0.0.0.0", "")


def test_the_token_opens_everything_and_nothing_opens_without_it(animals):
    client = client_of(animals, Access.of("127.0.0.1", TOKEN))
    image = f"/images/{card_of(animals, 'cat').picture.hash}"
    for path in ("/", "/overview", image, "/?token=wrong", "/?token=é"):
        assert client.get(path).status_code == 401
    assert client.post("/api/claim", json=REVIEWER).status_code == 401

    entered = client.get(f"/?task=animals&token={TOKEN}")
    assert (entered.status_code, str(entered.url)) == (200, f"{ORIGIN}/?task=animals")
    assert "HttpOnly" in entered.history[0].headers["set-cookie"]
    assert (
        client.get(image).status_code == client.post("/api/claim", json=REVIEWER).status_code == 200
    )


def test_only_attached_images_are_served_and_any_format_is_shown(duck_animals):
    scan = file_of(Image.new("I;16", (900, 300)), "TIFF")
    duck_animals.attach(pd.DataFrame({"item": ["dog"], "image": [scan]}))
    duck_animals.attach(pd.DataFrame({"item": ["cat"], "f0": [0.5], "f1": [1.5]}))
    content = duck_animals.sql("SELECT * FROM item_content").set_index("item")
    client = client_of(duck_animals)

    assert client.get(f"/images/{content.image_hash['t0']}").content == noise(0)
    for query, size in ("", (900, 300)), ("?side=300", (300, 100)):
        shown = client.get(f"/images/{content.image_hash['dog']}{query}")
        assert shown.headers["content-type"] == "image/jpeg"
        assert Image.open(io.BytesIO(shown.content)).size == size
    assert client.get(f"/images/{content.features_hash['cat']}").status_code == 400
    assert client.get("/static/%2e%2e/access.py").status_code == 404


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"label": "wolf"}, "wolf"),
        ({"label": " "}, "blank"),
        ({"label": None}, "blank"),
        ({"id": 10**6}, "no longer has"),
        ({"id": 10**30}, "id"),
        ({"version": -1}, "version"),
        ({"action": "undo"}, "no decision to undo"),
        ({"action": "burn"}, "action"),
    ],
)
def test_a_bad_decision_is_refused_in_words_and_saves_nothing(animals, change, said):
    good = {"id": 0, "version": 0, "action": "label", "label": "owl"}
    sent = REVIEWER | {"choices": [good | {"id": 1}, good | change]}
    answer = client_of(animals).post("/api/decisions", json=sent)
    assert answer.status_code == 400
    assert said in answer.text
    assert not rows(animals, "SELECT 1 FROM decisions")


def test_a_port_in_use_is_told_with_the_remedy(animals):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = command(animals, "review", "--port", taken.getsockname()[1], check=False)
    assert done.returncode == 1
    assert "--port" in done.stderr
