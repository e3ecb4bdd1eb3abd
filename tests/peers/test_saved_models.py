"""Models as transformers and timm save them, against what their own pipelines answer."""

import json

import numpy as np
import pytest
from PIL import Image
from support.torch_weights import probabilities_by_class

SIDE = 40
SMALL_VIT = {
    "hidden_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "image_size": SIDE,
    "patch_size": 8,
}
TOLERANCE = 1e-3


@pytest.fixture(scope="module")
def torch(require):
    with require("torch").no_grad():
        yield require("torch")


@pytest.fixture(scope="module")
def peers(require, torch):
    require("timm")
    return require("support.peer_networks")


@pytest.fixture(scope="module")
def transformers(require):
    return require("transformers")


@pytest.fixture
def photo(peers, tmp_path):
    Image.fromarray(peers.random_pixels(1, 96)[0, :70]).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


@pytest.fixture
def saved_vit(transformers, peers, tmp_path):
    def save(max_shard_size="1GB", **options):
        config = transformers.ViTConfig(**SMALL_VIT, **options)
        model = peers.randomize(transformers.ViTForImageClassification(config), None, "vit")
        model.save_pretrained(tmp_path / "m", max_shard_size=max_shard_size)
        transformers.ViTImageProcessorPil(size=SIDE).save_pretrained(tmp_path / "m")
        return tmp_path / "m"

    return save


@pytest.fixture
def same_as_pipeline(resnet, transformers, photo):
    def check(folder):
        processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
        pipeline = transformers.pipeline(
            "image-classification", folder, image_processor=processor, device="cpu"
        )
        theirs = sorted(pipeline(Image.open(photo)), key=lambda row: row["label"])
        ours = probabilities_by_class(resnet("predict", "--pretrained", folder, "--json", photo).stdout)[0]
        np.testing.assert_allclose(ours, [row["score"] for row in theirs], rtol=1e-4)

    return check


@pytest.mark.parametrize(
    "num_labels, problem_type",
    [
        (3, None),
        (3, "single_label_classification"),
        (3, "multi_label_classification"),
        (1, None),
        (1, "multi_label_classification"),
    ],
)
def test_each_problem_type(saved_vit, same_as_pipeline, num_labels, problem_type):
    same_as_pipeline(saved_vit(num_labels=num_labels, problem_type=problem_type))


def test_shards(saved_vit, same_as_pipeline):
    folder = saved_vit(max_shard_size="500KB")
    assert len(list(folder.glob("*.safetensors"))) > 1
    same_as_pipeline(folder)


def test_a_processors_config_wins_over_the_image_processors(transformers, saved_vit, same_as_pipeline):
    folder = saved_vit()
    other = transformers.ViTImageProcessorPil(size=SIDE, image_mean=[0.1, 0.9, 0.3])
    (folder / "processor_config.json").write_text(json.dumps({"image_processor": other.to_dict()}))
    same_as_pipeline(folder)


def test_transformers_resnet_without_a_classifier(resnet, transformers, peers, tmp_path):
    pixels = peers.random_pixels(2, SIDE)
    images = peers.normalized(pixels, 0.5, 0.5)
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[32, 64, 128, 256], depths=[1, 2, 1, 1])
    model = peers.randomize(transformers.ResNetModel(config), images, "resnet")
    model.save_pretrained(tmp_path)
    transformers.ViTImageProcessorPil(size=SIDE).save_pretrained(tmp_path)
    features = model(images).pooler_output.flatten(1).numpy()
    assert peers.gap_on_pixels(resnet, tmp_path, pixels, (features, None)) < TOLERANCE


FAMILIES = ["resnet18", "resnet10t", "regnetx_002", "mobilenetv2_035", "convnext_atto", "test_vit"]


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("options", [{"in_chans": 1, "num_classes": 7}, {"num_classes": 0}])
def test_timm_with_one_channel_or_no_classifier(
    resnet, require, torch, peers, photo, tmp_path, name, options
):
    timm = require("timm")
    model = peers.empty_network(name, **options)
    prepare = timm.data.create_transform(**timm.data.resolve_input_data_config(model))
    image = Image.open(photo).convert("L" if "in_chans" in options else "RGB")
    image.save(photo)
    images = prepare(image)[None]
    timm.models.save_for_hf(peers.randomize(model, images, name), tmp_path / "m")
    ours = peers.our_outputs(resnet, tmp_path / "m", [photo], tmp_path)
    assert peers.largest_gap(ours, peers.timm_outputs(model, images)) < TOLERANCE


@pytest.mark.parametrize("name", FAMILIES)
def test_a_backbone_under_a_classifier_of_the_users(resnet, torch, peers, tmp_path, name):
    network = peers.TimmNetwork(name, classes=0)
    features, _ = peers.timm_outputs(network.model, network.images)
    head = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Linear(features.shape[1], peers.CLASSES)).eval()
    whole = torch.nn.ModuleDict({"backbone": network.model, "classifier": head})
    folder = network.save(tmp_path / "m", whole.state_dict())
    theirs = features, head(torch.tensor(features)).numpy()
    assert peers.gap_on_pixels(resnet, folder, network.pixels, theirs) < TOLERANCE


def test_a_resnets_children_in_a_sequential(resnet, torch, peers, tmp_path):
    network = peers.TimmNetwork("resnet18")
    body = torch.nn.Sequential(*list(network.model.children())[:-1])
    folder = network.save(tmp_path / "m", body.state_dict())
    theirs = body(network.images).numpy(), None
    assert peers.gap_on_pixels(resnet, folder, network.pixels, theirs) < TOLERANCE
