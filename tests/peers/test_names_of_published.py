"""Classifying by names with the published SigLIPs."""

import json
import sys

import numpy as np
import pytest
from PIL import Image
from support.serving import b64
from support.torch_weights import probabilities_by_class

TOLERANCE = 1e-3
SIGLIP, SIGLIP_2 = "google/siglip-base-patch16-224", "google/siglip2-base-patch16-224"
FLOWERS = ["daisy", "dandelion", "roses", "sunflowers", "tulips"]
LATIN = [*FLOWERS, "Crème Brûlée", "jalapeño", "Gänseblümchen", "a T-shirt (size 42), with stripes!"]
OTHER_SCRIPTS = ["Ромашка", "ΤΟΥΛΙΠΕΣ", "向日葵", "たんぽぽ", "장미", "وردة", "गुलाब", "ดอกบัว", "🌷", "𒀭"]
PRINT_PEAK_KIB = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


@pytest.fixture(scope="module")
def torch(require):
    with require("torch").no_grad():
        yield require("torch")


def tokens_of(transformers, name, texts):
    # SigLIP 2 was trained on lower case, but the tokenizer that its config names leaves the case alone.
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    texts = [text.lower() for text in texts]
    return tokenizer(texts, padding="max_length", max_length=64, return_tensors="pt").input_ids


def pixels_of(files):
    # Across first, as we do.
    photos = (Image.open(file).convert("RGB") for file in files)
    return np.float32(
        [p.resize((224, p.height), Image.BILINEAR).resize((224, 224), Image.BILINEAR) for p in photos]
    )


@pytest.mark.parametrize("name, texts", [(SIGLIP_2, LATIN + OTHER_SCRIPTS), (SIGLIP, LATIN)], ids=["2", "1"])
def test_text_features_and_probabilities_are_transformers(resnet, require, torch, shared_data, name, texts):
    files = sorted(shared_data("flowers/validation").glob("*/*"))[::40]
    classes = "\n".join(texts)
    features = np.loadtxt(resnet(name, classes, program="tests/print_text_features").stdout.splitlines())
    done = resnet(
        "predict", "--json", "--top_k", len(texts), "--pretrained", name, "--classes", classes, *files
    )

    transformers = require("transformers")
    processor = transformers.AutoImageProcessor.from_pretrained(name, backend="pil")
    photos = [Image.open(file).convert("RGB") for file in files]
    # Across first, as we and Pillow 12 do.
    photos = [photo.resize((processor.size["width"], photo.height), processor.resample) for photo in photos]
    theirs = transformers.AutoModel.from_pretrained(name).eval()(
        tokens_of(transformers, name, texts), processor(photos, return_tensors="pt").pixel_values
    )
    text_gap = np.linalg.norm(features - theirs.text_embeds.numpy(), axis=1).max()
    gap = np.abs(probabilities_by_class(done.stdout) - theirs.logits_per_image.softmax(1).numpy()).max()
    print(f"{name}: text features within {text_gap:.1e}, and probabilities within {gap:.1e}")
    assert text_gap < TOLERANCE and gap < TOLERANCE


def test_the_flowers_reach_96_percent_from_their_names(resnet, shared_data):
    done = resnet("eval", "--json", "--classes", ",".join(FLOWERS), "--data_dir", shared_data("flowers"))
    assert json.loads(done.stdout)["top1"] >= 0.96


def test_the_export_gives_the_same_answers_in_under_1_5_gib(resnet, require, serve, shared_data, tmp_path):
    files = sorted(shared_data("flowers/validation").glob("*/*"))[::20]
    classes, export = ["--classes", ",".join(FLOWERS)], tmp_path / "export"

    def within_memory(*arguments):
        cold = ["--cache_dir", tmp_path / f"cache of {arguments[0]}"]
        done = resnet(*arguments, *cold, prefix=[sys.executable, "-c", PRINT_PEAK_KIB])
        assert int(done.stderr.split()[-1]) < 1.5 * 2**20
        return done

    ours = probabilities_by_class(within_memory("predict", "--json", *classes, *files).stdout)
    within_memory("export", *classes, "--export_dir", export)
    session = require("onnxruntime").InferenceSession(next(export.glob("*/model.onnx")))
    [onnx] = session.run(["probabilities"], {session.get_inputs()[0].name: pixels_of(files)})
    _, reply = serve(base=export).predict({"instances": [b64(file.read_bytes()) for file in files]})
    served = [row["probabilities"] for row in reply["predictions"]]
    gaps = [np.abs(theirs - ours).max() for theirs in (onnx, served)]
    print("ONNX Runtime is within {:.1e}, and the server within {:.1e}".format(*gaps))
    assert max(gaps) < TOLERANCE
