"""Classifiers that are made of the classes' names, with no training."""

import json
import shutil

import numpy as np
import pytest
import sentencepiece
from safetensors.numpy import save_file
from support.data import split_folders
from support.hub import NAME, WEIGHTS
from support.networks import LARGE, offline_hub
from support.serving import b64
from support.siglip import (
    CONFIG,
    TEXT_CONFIG,
    TEXT_LENGTH,
    VISION_CONFIG,
    logits_per_image,
    made_up_image_tower,
    made_up_text_tower,
    save_siglip,
    save_vocabulary,
    save_whole_siglip,
)
from support.torch_files import state_dict, torch_zip
from support.torch_weights import made_up_weights, probabilities_by_class, save_model, save_photo, timm_config

BOTH_TOWERS = made_up_image_tower() | made_up_text_tower()
FLOWERS = ["tulip", "daisy", "rose"]
UNKNOWN_ACCURACY = "accuracy is unknown until some images are labelled"
MIB = 1 << 20


@pytest.fixture
def siglip(tmp_path):
    return save_whole_siglip(tmp_path / "siglip")


@pytest.fixture
def expected(siglip, tmp_path):
    """expected(texts) is the softmax of photo.png's logits_per_image."""
    pixels = save_photo(tmp_path / "photo.png", seed=4)

    def probabilities(texts, vocabulary="tokenizer.model", padding=0, weights=BOTH_TOWERS):
        pieces = sentencepiece.SentencePieceProcessor(str(siglip / vocabulary))
        ended = [[*pieces.encode(text), pieces.eos_id()] for text in texts]
        odds = np.exp(logits_per_image(weights, pixels, [(t + [padding] * 99)[:TEXT_LENGTH] for t in ended]))
        return pytest.approx(odds / odds.sum(), abs=1e-5)

    return probabilities


@pytest.fixture
def predict(resnet, siglip, expected, tmp_path):
    def run(classes, *flags, pretrained=siglip, **options):
        model = ["--pretrained", pretrained] if pretrained else []
        return resnet(
            "predict", "photo.png", "--json", "--classes", classes, *model, *flags, cwd=tmp_path, **options
        )

    return run


def probabilities(done):
    return probabilities_by_class(done.stdout)[0]


def names(done):
    row = json.loads(done.stdout)
    return [label for _, label in sorted(zip(row["classes"], row["labels"], strict=True))]


def test_the_probabilities_are_the_softmax_of_siglips_logits(predict, expected):
    done = predict("tulip, daisy,rose")
    assert probabilities(done) == expected(FLOWERS)
    assert names(done) == FLOWERS
    assert UNKNOWN_ACCURACY in done.stderr


def test_the_network_reads_descriptions_or_else_names_in_lower_case_with_spaces(predict, expected):
    done = predict("3_rust: A brown fox,Lazy_Dog,CAFE\u0301,РОЗА,16:9")
    assert probabilities(done) == expected(["a brown fox", "lazy dog", "café", "роза", "16:9"])
    assert names(done) == ["3_rust", "Lazy_Dog", "CAFÉ", "РОЗА", "16:9"]


def test_the_first_siglip_reads_no_punctuation_and_pads_with_its_end(predict, expected, siglip):
    (siglip / "tokenizer.model").unlink()
    save_vocabulary(siglip, "spiece.model")
    done = predict("Red-rose!,lazy (brown) dog")
    assert probabilities(done) == expected(["redrose", "lazy brown dog"], "spiece.model", padding=1)
    assert (
        "'雏菊' has characters that this network's vocabulary lacks" in predict("rose,雏菊", status=2).stderr
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_has_a_class_on_each_line(predict, expected, tmp_path, encoding):
    (tmp_path / "a,b.txt").write_bytes("café\r\n\r\nfox: quick, brown\r\n".encode(encoding))
    done = predict("a,b.txt")
    assert probabilities(done) == expected(["café", "quick, brown"])
    assert names(done) == ["café", "fox"]


@pytest.mark.parametrize(
    "classes, status, words",
    [
        ("", 2, "names no class"),
        ("rose", 2, "only the class 'rose'"),
        ("rose,,tulip", 2, "class 2 has no name"),
        ("rose,: a tulip", 2, "class 2 has no name"),
        ("rose,tulip,rose: red", 2, "'rose' twice"),
        ("Rose,rose", 2, "'Rose' and 'rose' as the same words"),
        ("rose,_", 2, "the class '_' has no words"),
        ("rose,fox: " + "quick " * TEXT_LENGTH, 2, f"reads at most {TEXT_LENGTH - 1}; say it in fewer words"),
        ("rose,caf\udce9", 2, "is not UTF-8"),
        ("lists/names", 1, "lists/names: no such file"),
        ("my,names.txt", 1, "no such file"),
        ("siglip", 2, "siglip: is a folder"),
    ],
)
def test_names_that_cannot_be_used_are_refused(predict, classes, status, words):
    assert words in predict(classes, status=status).stderr


@pytest.mark.parametrize(
    "file, content, words",
    [
        ("names.txt", "роза\nтюльпан\n".encode("cp1251"), "save it as UTF-8"),
        ("names.txt", "rose\ntulip\n".encode("utf-16-le"), "save it as UTF-8"),
        ("names.txt", b"rose,tulip\n", "one on each line"),
        ("names.txt", b"rose\tred\ntulip\tblue\n", "has several columns"),
        ("names.csv", b"rose,red\ntulip,blue\n", "has several columns"),
    ],
)
def test_files_that_would_be_misread_are_refused(predict, tmp_path, file, content, words):
    (tmp_path / file).write_bytes(content)
    message = predict(file, status=None).stderr
    assert f"{file}: " in message and words in message


def test_a_network_without_a_tower_for_text_is_refused(predict, exported, tmp_path):
    for model in (
        save_model(tmp_path / "resnet", made_up_weights(), timm_config()),
        save_siglip(tmp_path / "images", made_up_image_tower(), VISION_CONFIG),
        exported / "run",
    ):
        assert "needs SigLIP's tower for text" in predict("a,b", pretrained=model, status=1).stderr
    assert "leave out --classes or --model_dir" in predict("a,b", "--model_dir", "run", status=2).stderr


def as_pickle(folder):
    (folder / WEIGHTS).unlink()
    (folder / "pytorch_model.bin").write_bytes(torch_zip(state_dict(BOTH_TOWERS)))


@pytest.mark.parametrize(
    "damage, words",
    [
        (lambda folder: (folder / "tokenizer.model").unlink(), "has no tokenizer.model or spiece.model"),
        (lambda folder: (folder / "tokenizer.model").write_text("<html>"), "is no vocabulary"),
        (lambda folder: (folder / "tokenizer.model").write_text(""), "is no vocabulary"),
        (lambda folder: save_siglip(folder, made_up_image_tower()), "has no usable 'logit_scale'"),
        (lambda folder: save_whole_siglip(folder, words=9), "has 9 rows"),
        (
            lambda folder: save_siglip(
                folder, BOTH_TOWERS, CONFIG | {"text_config": TEXT_CONFIG | {"hidden_size": 12}}
            ),
            "a tower for text with",
        ),
        (as_pickle, "read only from safetensors"),
    ],
)
def test_a_siglip_with_a_part_missing_is_refused(predict, siglip, damage, words):
    damage(siglip)
    assert words in predict("rose,tulip", status=1).stderr


def test_the_weights_may_be_in_shards(predict, expected, siglip):
    (siglip / WEIGHTS).unlink()
    index = {name: "table.safetensors" if "token_emb" in name else "rest.safetensors" for name in BOTH_TOWERS}
    for shard in set(index.values()):
        save_file({name: BOTH_TOWERS[name] for name in index if index[name] == shard}, siglip / shard)
    (siglip / f"{WEIGHTS}.index.json").write_text(json.dumps({"weight_map": index}))
    assert probabilities(predict("tulip,daisy,rose")) == expected(FLOWERS)


def test_stored_features_follow_the_weights_and_may_be_damaged(predict, expected, siglip, tmp_path):
    flags = ["tulip,daisy,rose", "--cache_dir", "cache"]
    predict(*flags)
    stored = list(tmp_path.glob("cache/features/*"))
    assert len(stored) == len(FLOWERS)
    stored[0].write_bytes(stored[0].read_bytes()[:-1])
    assert probabilities(predict(*flags)) == expected(FLOWERS)
    others = made_up_image_tower() | made_up_text_tower(seed=2)
    save_siglip(siglip, others)
    assert probabilities(predict(*flags)) == expected(FLOWERS, weights=others)


def test_siglip_2_is_the_default(predict, expected, tmp_path):
    env = offline_hub(tmp_path / "hf", {LARGE: save_whole_siglip})
    assert probabilities(predict("tulip,daisy,rose", pretrained=None, env=env)) == expected(FLOWERS)


class TestFromTheHub:
    WORDS = 100_000

    @pytest.fixture
    def from_hub(self, predict, hub, siglip, tmp_path):
        hub.files = {path.name: path.read_bytes() for path in save_whole_siglip(siglip, self.WORDS).iterdir()}

        def run(classes, status=0, cache="cache", **env):
            return predict(classes, "--cache_dir", cache, pretrained=NAME, env=hub.env | env, status=status)

        return run

    def test_little_of_the_table_of_tokens_is_downloaded(self, from_hub, predict, hub):
        assert from_hub("tulip,daisy").stdout == predict("tulip,daisy").stdout
        # Each tower's excerpt reads the first MiB for the header.
        assert hub.sent < 3 * MIB < len(hub.files[WEIGHTS]) / 3

    def test_a_mistake_in_the_names_costs_no_weights(self, from_hub, hub):
        from_hub("Rose,rose", status=2)
        assert hub.sent == 0

    def test_a_second_use_does_without_the_tower_for_text(self, from_hub, hub):
        first = from_hub("tulip,daisy").stdout
        [tower] = hub.cache.glob("*/.excerpts/*.text_tower")
        tower.unlink()
        hub.sent = 0
        assert from_hub("tulip,daisy").stdout == from_hub("tulip,daisy", HF_HUB_OFFLINE="1").stdout == first
        assert hub.sent == 0

    def test_offline_only_the_rows_that_were_fetched_can_be_read(self, from_hub, hub):
        first = from_hub("tulip,daisy").stdout
        assert from_hub("tulip,daisy", cache="empty", HF_HUB_OFFLINE="1").stdout == first
        [pieces] = hub.cache.glob("*/.excerpts/*/*.pieces")
        shutil.rmtree(pieces)
        assert "download the whole model" in from_hub("rose,fox", status=1, HF_HUB_OFFLINE="1").stderr

    def test_a_mirror_that_sends_no_parts_sends_it_all_once(self, from_hub, predict, hub):
        hub.serves_ranges = False
        assert from_hub("tulip,daisy").stdout == predict("tulip,daisy").stdout


def test_python_takes_a_list_a_mapping_or_a_file(package, siglip, expected, tmp_path):
    (tmp_path / "names.txt").write_text("a: rose, red\ntulip\n")
    for classes, first in (
        (["rose, red", "tulip"], "rose, red"),
        ({"a": "rose, red", "tulip": ""}, "a"),
        (tmp_path / "names.txt", "a"),
    ):
        model = package.load(classes=classes, pretrained=siglip)
        [answer] = model.predict(tmp_path / "photo.png")
        assert list(model.classes) == [first, "tulip"]
        ordered = sorted(answer.predictions, key=lambda each: each.index)
        assert [each.probability for each in ordered] == expected(["rose, red", "tulip"])
    with pytest.raises(package.UsageError, match="line break"):
        package.load(classes=["a\nb", "c"], pretrained=siglip)


def test_eval_matches_the_datas_classes_by_name(resnet, siglip, tmp_path):
    photos = split_folders(tmp_path / "photos")
    model = ["--pretrained", siglip, "--classes", "red: a rose,green,blue: a lazy dog"]
    rows = map(json.loads, resnet("predict", "--json", *model, photos / "val").stdout.splitlines())
    right = [f"/{row['labels'][0]}/" in row["file"] for row in rows]
    done = resnet("eval", "--json", *model, "--data_dir", photos)
    assert json.loads(done.stdout)["top1"] == pytest.approx(np.mean(right))
    assert UNKNOWN_ACCURACY not in done.stderr
    others = resnet(
        "eval", "--pretrained", siglip, "--classes", "rose,green,blue", "--data_dir", photos, status=1
    )
    assert "'red'" in others.stderr and "'NAME: DESCRIPTION'" in others.stderr


def test_the_export_is_an_ordinary_model(resnet, serve, siglip, expected, tmp_path):
    export, photo = tmp_path / "export", tmp_path / "photo.png"
    done = resnet("export", "--pretrained", siglip, "--classes", "tulip,daisy,rose", "--export_dir", export)
    assert UNKNOWN_ACCURACY in done.stderr
    assert probabilities(resnet("predict", "--json", "--model_dir", export, photo)) == expected(FLOWERS)
    _, reply = serve(base=export).predict({"instances": [b64(photo.read_bytes())]})
    assert reply["predictions"][0]["probabilities"] == expected(FLOWERS)
    photos = split_folders(tmp_path / "photos")
    resnet(
        "train",
        photos,
        "--pretrained",
        next(export.iterdir()),
        "--fine_tune",
        "--model_dir",
        tmp_path / "run",
    )
