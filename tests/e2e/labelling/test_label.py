"""`resnet label`: its rounds, its file, and who may use its page."""

import itertools
import json
import random
import shutil
import signal

import pytest
from support.data import COLOURS, class_folders, encoded, photo, result, split_folders, write
from support.labelling import Page, colour_of, confirmed_in, loose_photos, rows_of
from support.networks import LARGE, SMALL, blind, offline_hub
from support.siglip import save_whole_siglip
from support.torch_weights import made_up_weights, save_model, timm_config


@pytest.fixture
def network(tmp_path):
    return ["--pretrained", save_model(tmp_path / "network", made_up_weights(), timm_config())]


@pytest.fixture
def photos(tmp_path):
    return loose_photos(tmp_path / "photos", 20)


@pytest.fixture
def label(start, network):
    return lambda *arguments: Page(start("label", *network, *arguments)).when_ready()


def counts(resnet, *data):
    checked = result(resnet("check", "--json", "--validation_fraction", 0, *data))
    return {each["class"]: each["train"] for each in checked["counts"]}


def test_rounds_lead_from_no_labels_to_a_model_and_touch_no_image(resnet, label, network, photos, tmp_path):
    before = {path: path.read_bytes() for path in photos.iterdir()}
    page = label(photos).with_classes()
    first = page.round()
    assert {colour_of(each["name"]) for each in first} == set(COLOURS)
    assert not any("guess" in each for each in first)
    page.confirm(first)
    second = page.round()
    assert [list(COLOURS)[each["guess"][0]] for each in second] == [
        colour_of(each["name"]) for each in second
    ]
    page.confirm(second)
    page.round()
    state = page.state()
    assert (state["score"]["score"], state["score"]["images"]) == (1, 24) and state["score"]["interval"][
        0
    ] < 0.9
    assert [each["learnt"] for each in state["rise"]] == [12, 24]

    rows = rows_of(photos / "labels.csv")
    assert confirmed_in(photos / "labels.csv") == {
        each["name"]: colour_of(each["name"]) for each in first + second
    }
    guessed = [row for row in rows.values() if row["label_status"] == "open"]
    assert len(guessed) == 36 and all(row["guess"] and not row["label"] for row in guessed)
    page.process.send_signal(signal.SIGINT)
    assert (
        f"resnet train {photos}/labels.csv" in page.process.communicate()[1] and page.process.returncode == 0
    )
    assert all(path.read_bytes() == content for path, content in before.items())
    for data in (photos, photos / "labels.csv"):
        run = ["--fine_tune", "--json", "--clean", "--model_dir", tmp_path / "run"]
        assert result(resnet("train", data, *network, *run))["examples"] == 24


def test_guesses_are_never_trained_on(resnet, label, photos):
    page = label(photos).with_classes()
    page.confirm(page.round())
    page.confirm(page.round(count=1))
    sheet = photos / "labels.csv"
    lines = sheet.read_text().splitlines()
    sheet.write_text("\n".join(line for line in lines if "confirmed" not in line))
    for task in ("multiclass", "multilabel"):
        resnet("check", sheet, "--task", task, status=1)


def test_the_fair_score_is_of_a_sample_that_the_model_has_not_picked(label, photos):
    page = label(photos).with_classes()
    sample = page.round("random", 15)
    hard = [each for each in page.round(count=30) if each["id"] > sample[-1]["id"] + 1]
    page.confirm(hard)
    assert page.round("random", 15)[0]["id"] == sample[0]["id"] and page.state()["fair_score"] is None
    page.confirm(sample)
    page.round()
    state = page.state()
    assert (state["fair_score"]["images"], state["score"]["images"]) == (15, 15 + len(hard))


def test_labels_that_tell_nothing_score_no_better_than_chance(label, photos):
    page = label(photos).with_classes(["odd", "even"])
    page.confirm(page.round("random", 60), lambda name: ["odd" if int(name[-6]) % 2 else "even"])
    page.round()
    assert page.state()["score"]["interval"][0] < 0.5


def test_more_like_this_and_skipping_and_undoing(label, photos):
    page = label(photos).with_classes()
    (one,) = page.round(count=1)
    assert {colour_of(each["name"]) for each in page.round("like", 8, id=one["id"])} == {
        colour_of(one["name"])
    }
    page.confirm([one])
    page.ask("rename_class", **{"class": list(COLOURS).index(colour_of(one["name"])), "name": "teal"})
    assert confirmed_in(photos / "labels.csv") == {one["name"]: "teal"}
    page.ask("mark", images=[{"id": one["id"], "status": "skipped", "classes": []}])
    assert one["id"] not in [each["id"] for each in page.round(count=100)]
    page.ask("undo")
    page.ask("undo")
    assert confirmed_in(photos / "labels.csv") == {one["name"]: colour_of(one["name"])}


def test_a_new_start_keeps_labels_skips_and_rows_of_files_that_have_gone(label, photos, tmp_path):
    sheet = tmp_path / "elsewhere/sheet.csv"
    page = label(photos, "--labels_csv", sheet).with_classes()
    gone, skipped, *others = page.round()
    page.confirm([gone, *others])
    page.ask("mark", images=[{"id": skipped["id"], "status": "skipped", "classes": []}])
    page.process.kill()
    page.process.wait()
    saved = confirmed_in(sheet)
    (photos / gone["name"]).unlink()

    page = label(photos, "--labels_csv", sheet)
    assert (page.state()["confirmed"], page.state()["skipped"]) == (10, 1)
    page.confirm(page.round(count=1))
    assert confirmed_in(sheet).items() > saved.items() and f"../photos/{gone['name']}" in saved


@pytest.mark.parametrize("seed", range(4))
def test_after_any_changes_undoing_and_kills_the_file_has_what_was_confirmed(label, photos, seed):
    rng, several = random.Random(seed), seed % 2 == 1
    flags = ["--task", "multilabel"] * several
    page, history = label(photos, *flags).with_classes(), [{}]
    for step in range(40):
        labels, classes = dict(history[-1]), page.state()["classes"]
        action = rng.choice(["confirm", "confirm", "confirm", "rename", "undo", "kill"])
        if action == "confirm":
            shown = page.round(rng.choice(["next", "random", "doubtful", "confirmed"]), 2)
            new = {
                each["name"]: set(rng.sample(classes, rng.randrange(3) if several else 1)) for each in shown
            }
            page.confirm(shown, new.get)
            history += [labels | new] * (labels | new != labels)
        elif action == "rename":
            old, name = rng.choice(classes), f"class {step}"
            page.ask("rename_class", **{"class": classes.index(old), "name": name})
            history.append({file: {name if x == old else x for x in own} for file, own in labels.items()})
        elif action == "undo" and len(history) > 1:
            page.ask("undo")
            history.pop()
        elif action == "kill":
            page.process.kill()
            page.process.wait()
            page, history = label(photos, *flags).with_classes([f"new {step}", f"newer {step}"]), [labels]
        saved = confirmed_in(photos / "labels.csv")
        assert {file: set(cell.split(";")) - {""} for file, cell in saved.items()} == history[-1]


def test_wrong_labels_and_duplicates_of_labelled_data_are_fixed_and_its_splits_kept(resnet, label, tmp_path):
    data = split_folders(tmp_path / "data")
    class_folders(data / "train", 12, first=20)
    shutil.move(data / "train/red/0.jpg", data / "train/blue/stray.jpg")
    shutil.copy(data / "train/green/1.jpg", data / "train/green/copy.jpg")
    page = label(data)
    assert not (data / "labels.csv").exists()
    stray = page.round("doubtful")[0]
    assert (stray["name"], stray["classes"], stray["rather"]) == ("train/blue/stray.jpg", [0], [2])
    names = [each["name"] for each in page.round("duplicates", 100)]
    pairs = [{*pair} for pair in zip(names[::2], names[1::2], strict=True)]
    assert {"train/green/1.jpg", "train/green/copy.jpg"} in pairs
    page.confirm([stray], lambda name: ["red"])
    checked = result(resnet("check", "--json", data, status=None))
    assert [(each["train"], each["validation"]) for each in checked["counts"]] == [(20, 3), (21, 3), (20, 3)]
    assert label(data, "--unlabelled", "--labels_csv", tmp_path / "anew.csv").state()["confirmed"] == 0


def test_several_labels_or_none(resnet, label, network, photos):
    labels = {"red": ["warm colour", "plain"], "green": ["warm colour"], "blue": []}
    page = label(photos, "--task", "multilabel").with_classes(["plain", "warm colour"])
    shown = page.round(count=18)
    page.confirm(shown, lambda name: labels[colour_of(name)])
    for each in page.round():
        assert {page.state()["classes"][index] for index in each["guess"]} == {
            *labels[colour_of(each["name"])]
        }
    checked = result(resnet("check", "--json", photos, "--task", "multilabel"))
    assert checked["classes"] == ["plain", "warm colour"]
    assert (checked["train"] + checked["validation"], checked["unlabelled"]) == (18, 42)
    named = ["--task", "multilabel", "--label_column", "label"]
    assert result(resnet("check", "--json", photos / "labels.csv", *named))["unlabelled"] == 42
    assert "--task multilabel" in resnet("label", photos, "--next", 1, *network, status=1).stderr


@pytest.mark.parametrize("name", ["=1+1", "-ve", "'@home", 'say "hi", then', "<b>é猫</b>"])
def test_names_stay_text_and_are_read_back(resnet, label, tmp_path, name):
    file = f"{name.replace('/', '')}.jpg"
    photos = tmp_path / "photos"
    for seed, each in enumerate([file, " spaced.jpg"]):
        write(photos / each, encoded(photo(COLOURS["red"], seed)))
    page = label(photos).with_classes([name, "other"])
    page.confirm(page.round(), lambda shown: [name if shown == file else "other"])
    assert not any(
        cell.startswith(tuple("=+-@"))
        for row in rows_of(photos / "labels.csv").values()
        for cell in row.values()
    )
    assert counts(resnet, photos / "labels.csv") == {name: 1, "other": 1}


@pytest.mark.parametrize("name", ["", " ", "a;b", "N/A", "[a]", "red", "RED", "two\nlines"])
def test_a_class_that_would_not_be_read_back_is_refused(label, photos, name):
    page = label(photos).with_classes(["red"])
    assert page.ask("add_class", 400, name=name)["error"] and page.state()["classes"] == ["red"]


@pytest.mark.parametrize(
    "mark", [(-1, [0]), (60, [0]), (0, [3]), (0, [-1]), (0, []), (0, [0, 1]), ("0", [0]), (0, "red")], ids=str
)
def test_a_bad_change_changes_nothing(label, photos, mark):
    page = label(photos).with_classes()
    marks = [{"id": image, "status": "confirmed", "classes": classes} for image, classes in [(1, [0]), mark]]
    page.ask("mark", 400, images=marks)
    assert page.state()["confirmed"] == 0 and confirmed_in(photos / "labels.csv") == {}


def test_an_unreadable_image_is_shown_as_such_and_never_asked_for(label, photos):
    write(photos / "cut.jpg", (photos / "red0_.jpg").read_bytes()[:100])
    page = label(photos)
    (cut,) = page.round("unreadable")
    assert cut["name"] == "cut.jpg" and cut["error"]
    assert page.request("GET", f"{page.root}small/{cut['id']}").status == 400
    assert len(page.round(count=100)) == len(page.round("random", 100)) == 60


def test_only_the_page_itself_is_answered(label, photos):
    page = label(photos)
    picture = f"{page.root}large/0"
    assert page.host.startswith("127.0.0.1:") and page.request("GET", picture).content.startswith(b"\xff\xd8")
    assert page.request("GET", picture, Host="localhost:9000", Origin="http://localhost:9000").status == 200
    assert "script-src 'self';" in page.request("GET", page.root).headers["Content-Security-Policy"]
    for path in ("/", "/large/0", f"/{'0' * 32}/large/0", page.root[:-2]):
        assert page.request("GET", path).status == 403
    strangers = [{"Host": "example.com"}, {"Host": "localhost.example.com:80"}, {"Origin": "null"}]
    for headers in [*strangers, {"Origin": "http://example.com"}, {"Origin": "http://127.0.0.1:1"}]:
        assert page.request("GET", picture, **headers).status == 403
        assert page.request("POST", f"{page.root}add_class", '{"name": "x"}', **headers).status == 403
    for path in ("large/60", "large/-1", "small/../labels.csv", "red0_.jpg", "add_class"):
        assert page.request("GET", page.root + path).status == 404
    assert page.state()["classes"] == []


def test_a_file_has_one_writer_and_others_work_is_never_replaced(resnet, label, network, photos, tmp_path):
    page = label(photos).with_classes()
    (tmp_path / "link.csv").symlink_to(photos / "labels.csv")
    assert (
        "is being labelled"
        in resnet("label", photos, *network, "--labels_csv", tmp_path / "link.csv", status=1).stderr
    )
    sheet = photos / "labels.csv"
    edited = sheet.read_text().replace("guess", "guess,notes", 1)
    sheet.write_text(edited)
    assert "another program" in page.confirm(page.round(), status=400)["error"]
    assert page.state()["confirmed"] == 0
    page.process.kill()
    page.process.wait()
    assert "'notes'" in resnet("label", photos, *network, status=1).stderr and sheet.read_text() == edited
    sheet.write_text("file,label\nred0_.jpg,red\nblue0_.jpg,blue\n")
    assert "--labels_csv" in resnet("label", photos, *network, status=1).stderr
    assert label(photos, "--train_csv", sheet, "--labels_csv", tmp_path / "new.csv").state()["confirmed"] == 2


def test_a_script_is_told_what_to_label_next(resnet, network, photos, tmp_path):
    sheet = tmp_path / "mine.csv"
    asked = []
    for _ in range(3):
        sheet.write_text("path,class\n" + "".join(f"{file},{colour_of(file[-12:])}\n" for file in asked))
        reply = result(resnet("label", photos, *network, "--next", 10, "--json", "--labels_csv", sheet))
        asked += reply["files"]
    assert len(set(asked)) == 30 and reply["score"]["images"] == 20
    assert reply["guesses"] == [[colour_of(file[-12:])] for file in reply["files"]]
    assert not (photos / "labels.csv").exists()


def test_names_give_the_first_guesses_and_are_a_start_only_where_they_help(resnet, photos, tmp_path):
    env = offline_hub(tmp_path / "hf", {SMALL: blind, LARGE: save_whole_siglip})
    flags = ["--json", "--classes", "tulip,daisy,rose"]
    lines = resnet("predict", photos, *flags, env=env).stdout.splitlines()
    by_names = {answer["file"]: answer["labels"][0] for answer in map(json.loads, lines)}

    def ask(labels):
        (tmp_path / "mine.csv").write_text("file,label\n" + "".join(f"{a},{b}\n" for a, b in labels.items()))
        return result(
            resnet("label", photos, "--next", 9, "--labels_csv", tmp_path / "mine.csv", *flags, env=env)
        )

    first = ask({})
    assert first["uses_names"] and first["guesses"] == [[by_names[file]] for file in first["files"]]
    plants = dict(zip(COLOURS, ["tulip", "daisy", "rose"], strict=True))
    truth = {file: plants[colour_of(file[-12:])] for file in by_names}
    assert truth != by_names and ask(truth)["score"]["score"] == 1

    run = ["--model_dir", tmp_path / "run"]
    trained = result(resnet("train", tmp_path / "mine.csv", *run, *flags, env=env))
    assert {each["features"] for each in trained["candidates"] if each["pretrained"] == LARGE} >= {
        "names",
        "last",
    }
    assert trained["top1"] == 1
    refused = resnet(
        "train", tmp_path / "mine.csv", *run, "--clean", "--classes", "tulip,lily", env=env, status=2
    )
    assert "'lily'" in refused.stderr


def test_names_are_a_start_for_more_classes_than_the_first_round_takes(resnet, tmp_path):
    env = offline_hub(tmp_path / "hf", {SMALL: blind, LARGE: save_whole_siglip})
    words = ["tulip", "daisy", "rose", "leaf"]
    names = [" ".join(three) for three in itertools.product(words, repeat=3)]
    colours = {
        name: (40 + 55 * (i % 4), 40 + 55 * (i // 4 % 4), 40 + 55 * (i // 16)) for i, name in enumerate(names)
    }
    flags = ["--json", "--classes", ",".join(names), "--model_dir", tmp_path / "run"]
    trained = result(resnet("train", class_folders(tmp_path / "data", 2, colours=colours), *flags, env=env))
    (named,) = (each for each in trained["candidates"] if each["features"] == "names")
    assert named["examples"] == 128


def test_labels_that_are_unclear_stop_it_rather_than_being_dropped(resnet, network, tmp_path):
    for site in ("north", "south"):
        class_folders(tmp_path / "photos" / site, 3)
    command = ["label", tmp_path / "photos", *network, "--next=1"]
    message = resnet(*command, status=1).stderr
    assert "--class_level" in message and "--unlabelled" in message
    assert not (tmp_path / "photos/labels.csv").exists()
    resnet(*command, "--unlabelled")
