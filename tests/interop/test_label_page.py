"""The page of `resnet label`, in a browser."""

import time

import pytest
from support.data import COLOURS, write
from support.labelling import Page, colour_of, confirmed_in, loose_photos, rows_of
from support.torch_weights import made_up_weights, save_model, timm_config

MARKUP = "<img src=x onerror=document.title='run'>"
LOOK_SECONDS = 0.6  # the page ignores Enter on a round that has only just come


class Person:
    def __init__(self, browser, selenium):
        self.browser, self.selenium, self.keys = browser, selenium, selenium.Keys

    def wait(self):
        while self.browser.execute_script("return document.body.ariaBusy") != "false":
            time.sleep(0.02)

    def open(self, url):
        self.browser.get(url)
        self.wait()

    def press(self, *keys):
        for key in keys:
            self.selenium.ActionChains(self.browser).send_keys(key).perform()
            self.wait()

    def click(self, selector):
        self.find(selector).click()
        self.wait()

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def cards(self, selector=".card"):
        return [card.get_attribute("title") for card in self.browser.find_elements("css selector", selector)]

    def go_on(self):
        time.sleep(LOOK_SECONDS)
        self.press(self.keys.ENTER)


@pytest.fixture
def person(browser, require):
    browser.set_window_size(1400, 1200)
    return Person(browser, require("selenium.webdriver"))


@pytest.fixture
def photos(tmp_path):
    return loose_photos(tmp_path / "photos", 30)


@pytest.fixture
def label(start, photos, tmp_path):
    network = save_model(tmp_path / "network", made_up_weights(), timm_config())
    return lambda *flags: Page(start("label", photos, "--pretrained", network, *flags)).when_ready()


def key_of(name):
    return str(list(COLOURS).index(colour_of(name)) + 1)


def test_every_confirmed_label_outlives_an_undo_a_reload_and_a_kill(person, label, photos):
    page, sheet = label(), photos / "labels.csv"
    person.open(page.url)
    for colour in COLOURS:
        person.press("/", colour, person.keys.ENTER)
    first = person.cards()
    for name in first[:15]:
        assert person.cards(".selected") == [name]
        person.press(key_of(name))
    for name in first[15:]:
        person.click(f".card[title='{name}']")
        person.click(f".assign[title='{colour_of(name)}']")
    assert confirmed_in(sheet) == {name: colour_of(name) for name in first}

    person.go_on()
    second = person.cards()
    assert "100%" in person.find("#standing").text and not set(first) & set(second)
    person.press("3")
    assert confirmed_in(sheet)[second[0]] == "red"
    person.press("u")
    assert second[0] not in confirmed_in(sheet) and person.cards(".selected") == [second[0]]
    person.press(person.keys.ARROW_RIGHT, "s")
    assert rows_of(sheet)[second.pop(1)]["label_status"] == "skipped"
    person.go_on()
    person.press(person.keys.ENTER)  # too soon to count
    person.click("#undo")
    assert len(confirmed_in(sheet)) == 20 and set(person.cards()) == set(second)
    person.go_on()

    person.open(page.url)
    assert person.find("#counts").text.startswith("39 of 90")
    page.process.kill()
    page.process.wait()
    person.press("1")
    assert "not saved" in person.find("#problem").text and person.cards(".confirmed") == []
    assert confirmed_in(sheet) == {name: colour_of(name) for name in first + second}


def test_on_a_narrow_screen_no_guess_is_accepted_unseen(person, label, photos):
    page = label().with_classes()
    page.confirm(page.round())
    person.browser.set_window_size(500, 800)
    person.open(page.url)
    assert person.browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")
    presses = 0
    while len(confirmed_in(photos / "labels.csv")) == 12 and presses < 20:
        person.go_on()
        presses += 1
    assert presses > 1 and len(confirmed_in(photos / "labels.csv")) == 32


def test_several_labels_a_larger_view_more_like_this_and_renaming(person, label, photos):
    person.open(label("--task", "multilabel").with_classes().url)
    (name,) = person.cards(".selected")
    person.press("1", "3", "2", "1", " ")
    assert person.find("#large").size["width"] > 1000
    person.press(" ")
    person.click("[aria-label='Rename red']")
    person.press("crimson", person.keys.ENTER)
    assert confirmed_in(photos / "labels.csv") == {name: "green;crimson"}
    person.press("m")
    assert set(map(colour_of, person.cards())) == {colour_of(name)}


def test_names_stay_text_and_an_unreadable_image_says_so(person, label, photos):
    write(photos / f"{MARKUP}.jpg", b"\xff\xd8\xff")
    person.open(label().with_classes([MARKUP]).url)
    person.press("1")
    assert MARKUP in person.find("#classes").text and MARKUP in person.find("h3").text
    person.click("nav button:last-child")
    assert person.cards() == [f"{MARKUP}.jpg"] and "Cannot be read" in person.find(".card").text
    assert person.browser.title != "run" and person.browser.find_elements("css selector", "[src=x]") == []
