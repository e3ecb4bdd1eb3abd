"""Vision transformers and ConvNeXts in the forms and sizes that the sweep of timm's names leaves out."""

import json

import numpy as np
import pytest
from PIL import Image

TOLERANCE = 1e-3
SMALL_VIT = {
    "hidden_size": 48,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "image_size": 40,
    "patch_size": 8,
}
SMALL_CONVNEXT = {"hidden_sizes": [8, 16, 24], "depths": [1, 3, 2], "num_stages": 3}
SMALL_TIMM_VIT = {"embed_dim": 48, "depth": 2, "num_heads": 4}


@pytest.fixture(scope="module")
def torch(require):
    with require("torch").no_grad():
        yield require("torch")


@pytest.fixture(scope="module")
def peers(require):
    require("timm")
    return require("support.peer_networks")


def outputs_of(model, images):
    """What the classifier reads or, without one, the class token or the pooled map; and the logits."""
    resizes = {"interpolate_pos_encoding": True} if model.config.model_type in ("vit", "deit") else {}
    read = []
    for name, module in model.named_children():
        if name.endswith("classifier"):
            module.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0].numpy()))
    outputs = model(images, **resizes)
    if read:
        return np.mean(read, axis=0), outputs.logits.numpy()
    # ViT's pooler is a layer of pretraining, which transformers' own classifier drops.
    return (outputs.last_hidden_state[:, 0] if resizes else outputs.pooler_output).numpy(), None


@pytest.mark.parametrize(
    "name, kind",
    [
        ("facebook/dinov2-small", "AutoModel"),
        ("google/vit-base-patch16-224", "AutoModelForImageClassification"),
    ],
)
def test_published_weights_on_photos(resnet, require, torch, peers, shared_data, name, kind, tmp_path):
    transformers = require("transformers")
    model = getattr(transformers, kind).from_pretrained(name).eval()
    processor = transformers.AutoImageProcessor.from_pretrained(name, backend="pil")
    files = sorted(shared_data("imagenet/images").iterdir())
    images = processor([Image.open(file).convert("RGB") for file in files], return_tensors="pt").pixel_values
    features, logits = zip(*(outputs_of(model, batch) for batch in images.split(8)), strict=True)
    theirs = np.concatenate(features), None if logits[0] is None else np.concatenate(logits)
    gap = peers.largest_gap(peers.our_outputs(resnet, name, files, tmp_path), theirs)
    print(f"{name}: each of {len(files)} photos within {gap:.1e}")
    assert len(files) == 200 and gap < TOLERANCE


@pytest.mark.parametrize(
    "kind, options",
    [
        ("ViTModel", SMALL_VIT | {"intermediate_size": 80}),
        ("ViTForImageClassification", SMALL_VIT | {"qkv_bias": False, "hidden_act": "gelu_new"}),
        ("DeiTForImageClassification", SMALL_VIT | {"layer_norm_eps": 1e-5}),
        ("DeiTForImageClassificationWithTeacher", SMALL_VIT),
        ("Dinov2Model", SMALL_VIT | {"use_swiglu_ffn": True}),
        ("Dinov2ForImageClassification", SMALL_VIT),
        ("Dinov2WithRegistersModel", SMALL_VIT),
        ("Dinov2WithRegistersForImageClassification", SMALL_VIT | {"num_register_tokens": 3}),
        ("ConvNextModel", SMALL_CONVNEXT | {"layer_scale_init_value": 0.0, "patch_size": 2}),
        ("ConvNextForImageClassification", SMALL_CONVNEXT),
        ("ConvNextV2ForImageClassification", SMALL_CONVNEXT),
    ],
)
def test_transformers_networks_at_several_sizes(resnet, require, torch, peers, kind, options, tmp_path):
    network = getattr(require("transformers"), kind)
    model = peers.randomize(network(network.config_class(num_labels=peers.CLASSES, **options)), None, kind)
    model.save_pretrained(tmp_path)

    def gap_at(size):
        processor = {"image_processor_type": "ViTImageProcessor", "size": {"height": size, "width": size}}
        (tmp_path / "preprocessor_config.json").write_text(json.dumps(processor))
        pixels = peers.random_pixels(2, size)
        return peers.gap_on_pixels(
            resnet, tmp_path, pixels, outputs_of(model, peers.normalized(pixels, 0.5, 0.5))
        )

    assert max(gap_at(size) for size in (24, 40, 64)) < TOLERANCE
    # In memory, its tensors have other names than `save_pretrained` gives them.
    require("safetensors.torch").save_file(model.state_dict(), tmp_path / "model.safetensors")
    assert gap_at(40) < TOLERANCE


@pytest.mark.parametrize("name", ["google/siglip2-base-patch16-224", "google/siglip-base-patch16-224"])
def test_published_siglip_on_photos(resnet, require, torch, peers, shared_data, name, tmp_path):
    transformers = require("transformers")
    files = sorted(shared_data("flowers/validation").glob("*/*"))[::20]
    # First, so that on a new machine it runs on the image tower that it has downloaded by itself.
    ours = peers.our_outputs(resnet, name, files, tmp_path)
    processor = transformers.AutoImageProcessor.from_pretrained(name, backend="pil")
    photos = [Image.open(file).convert("RGB") for file in files]
    # Across first, as we and Pillow 12 do. For some photos Pillow 13 goes down first, and rounds otherwise.
    photos = [photo.resize((processor.size["width"], photo.height), processor.resample) for photo in photos]
    images = processor(photos, return_tensors="pt").pixel_values
    features = transformers.AutoModel.from_pretrained(name).eval().get_image_features(images).pooler_output
    gap = peers.largest_gap(ours, (features.numpy(), None))
    print(f"{name}: each of {len(files)} photos within {gap:.1e}")
    assert gap < TOLERANCE


@pytest.mark.parametrize("kind", ["SiglipModel", "SiglipVisionModel", "SiglipForImageClassification"])
def test_each_form_of_siglip_at_several_sizes(resnet, require, torch, peers, kind, tmp_path):
    network = getattr(require("transformers"), kind)
    vision = SMALL_VIT | {"intermediate_size": 80}
    text = {"hidden_size": 48, "num_hidden_layers": 1, "num_attention_heads": 4, "intermediate_size": 8}
    both = {"vision_config": vision, "text_config": text, "num_labels": peers.CLASSES}
    config = network.config_class(**(vision if kind == "SiglipVisionModel" else both))
    torch.manual_seed(0)
    model = network(config).eval()
    for parameter in model.parameters():
        parameter += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(tmp_path)

    for size in (24, 40, 64):
        processor = {"image_processor_type": "SiglipImageProcessor", "size": {"height": size, "width": size}}
        (tmp_path / "preprocessor_config.json").write_text(json.dumps(processor))
        pixels = peers.random_pixels(2, size)
        inputs = {"pixel_values": peers.normalized(pixels, 0.5, 0.5), "interpolate_pos_encoding": True}
        seen = getattr(model, "vision_model", model)(**inputs)
        theirs = seen.pooler_output.numpy(), None
        if kind == "SiglipForImageClassification":
            theirs = seen.last_hidden_state.mean(1).numpy(), model(**inputs).logits.numpy()
        assert peers.gap_on_pixels(resnet, tmp_path, pixels, theirs) < TOLERANCE


@pytest.mark.parametrize(
    "name, model_args",
    [
        ("vit_tiny_patch16_224", SMALL_TIMM_VIT),
        ("vit_tiny_patch16_224", SMALL_TIMM_VIT | {"global_pool": "avg", "reg_tokens": 2, "patch_size": 8}),
        ("vit_base_patch16_siglip_224", SMALL_TIMM_VIT | {"act_layer": "gelu_tanh", "mlp_ratio": 2.5}),
        ("vit_small_patch14_reg4_dinov2", SMALL_TIMM_VIT | {"init_values": 0}),
        ("deit_tiny_distilled_patch16_224", SMALL_TIMM_VIT),
        ("flexivit_small", SMALL_TIMM_VIT),
        (
            "convnext_tiny",
            {"depths": [1, 2, 1, 1], "dims": [8, 24, 32, 40], "kernel_sizes": 5, "norm_eps": 1e-5},
        ),
    ],
)
@pytest.mark.parametrize("patches", [3, 7])
def test_timms_options_at_other_sizes(resnet, require, peers, name, model_args, patches, tmp_path):
    network = peers.TimmNetwork(name, **model_args)
    size = network.size // peers.PATCHES_ON_A_SIDE * patches
    folder = network.save(tmp_path / "model", size=size)
    model = require("timm").create_model(f"local-dir:{folder}", pretrained=True).eval()
    pixels = peers.random_pixels(2, size)
    theirs = peers.timm_outputs(model, peers.normalized(pixels, *network.statistics))
    assert peers.gap_on_pixels(resnet, folder, pixels, theirs) < TOLERANCE


def test_weights_trained_with_pixels_beyond_the_last_patch_run_at_that_size(resnet, peers, tmp_path):
    network = peers.TimmNetwork("vit_so400m_patch14_siglip_384", size=48, **SMALL_TIMM_VIT)
    theirs = peers.timm_outputs(network.model, network.images)
    assert peers.gap_on_pixels(resnet, network.save(tmp_path), network.pixels, theirs) < TOLERANCE


@pytest.mark.parametrize(
    "name, change, message",
    [
        ("test_vit", {"model_args": {"norm_layer": "rmsnorm"}}, 'norm_layer="rmsnorm"'),
        ("test_vit", {"model_args": {"global_pool": "max"}, "global_pool": "max"}, 'global_pool="max"'),
        ("test_vit", {"model_args": {"img_size": [32, 128]}}, "img_size=[32,128]"),
        ("test_vit", {"global_pool": "avg"}, "timm would build test_vit with 'token'"),
        ("test_vit", {"architecture": "vit_tiny_patch16_224"}, "of shape"),
        ("test_vit", None, '{"architecture": '),
        ("test_convnext", {"model_args": {"output_stride": 16}}, "output_stride=16"),
        ("test_convnext", {"architecture": "convnextv2_atto"}, "without"),
        ("test_convnext", None, '{"architecture": '),
    ],
)
def test_what_might_differ_is_refused(resnet, peers, name, change, message, tmp_path):
    config = peers.TimmNetwork(name).save(tmp_path) / "config.json"
    if change:
        config.write_text(json.dumps(json.loads(config.read_text()) | change))
    else:
        config.unlink()
    assert message in resnet("info", "--pretrained", tmp_path, status=1).stderr
