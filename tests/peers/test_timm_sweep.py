"""Every architecture of timm's in our families either gives timm's answers or is refused by name.

`pytest -s -k convnext` takes one of timm's modules and shows each result. RESNET_SWEEP_NAMES is a pattern
such as 'vit_small*', and RESNET_SWEEP_MILLIONS the most parameters, by default as many as fit in memory.
"""

import json
import os
import shutil
from collections import Counter

import pytest

MODULES = ["vision_transformer", "deit", "convnext", "efficientnet", "mobilenetv3", "resnet", "regnet"]
TOLERANCE = 1e-3
BYTES_FOR_A_PARAMETER = 24
# A transformer that is too large runs with this many of its blocks, which are all alike.
FEW_BLOCKS = 2


@pytest.fixture(scope="module")
def timm(require):
    return require("timm")


@pytest.fixture(scope="module")
def peers(require, timm):
    return require("support.peer_networks")


@pytest.fixture(scope="module")
def totals():
    return Counter()


def most_parameters():
    if millions := os.environ.get("RESNET_SWEEP_MILLIONS"):
        return float(millions) * 1e6
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / BYTES_FOR_A_PARAMETER


def names_in(timm, module):
    return timm.list_models(os.environ.get("RESNET_SWEEP_NAMES", ""), module=module)


def is_refused(resnet, name, folder):
    """The config is read first, so a name that is not refused fails on its empty weights, unnamed."""
    (folder / "config.json").write_text(json.dumps({"architecture": name, "pretrained_cfg": {}}))
    (folder / "model.safetensors").write_bytes(b"")
    message = resnet("info", "--pretrained", folder, status=1).stderr
    return name in message and "is not implemented" in message


def gap_to_timm(resnet, peers, name, folder, classes, **model_args):
    try:
        network = peers.TimmNetwork(name, classes=classes, **model_args)
    except RuntimeError:  # timm's own branches disagree on odd sides, as where a pool replaces a stride
        network = peers.TimmNetwork(name, size=96, classes=classes, **model_args)
    features, logits = peers.timm_outputs(network.model, network.images)
    # Else the biases would hide the first layers.
    assert peers.relative_gap(*features) > 10 * TOLERANCE, "its features hardly depend on the image"
    pixels = network.pixels
    network.save(folder)
    del network
    return peers.gap_on_pixels(resnet, folder, pixels, (features, logits))


def verdict(resnet, peers, name, parameters, classes, folder):
    fits = parameters <= most_parameters()
    if not fits and not peers.patch_size(name):
        return "too large", ""
    try:
        gap = gap_to_timm(resnet, peers, name, folder, classes, **({} if fits else {"depth": FEW_BLOCKS}))
    except AssertionError as failure:
        return "WRONG", str(failure).strip().splitlines()[0]
    if not gap < TOLERANCE:
        return "WRONG", f"{gap:.1e}"
    return "equal" if fits else f"equal with {FEW_BLOCKS} blocks", f"{gap:.1e}"


@pytest.mark.timeout(4 * 3600)
@pytest.mark.parametrize("module", MODULES)
def test_each_architecture_is_equal_or_refused(resnet, timm, peers, module, totals, tmp_path_factory, capsys):
    folder = tmp_path_factory.mktemp("sweep")
    verdicts, accepted = {}, []
    for name in names_in(timm, module):
        if is_refused(resnet, name, folder):
            verdicts[name] = "refused"
            print(f"{name}: refused", flush=True)
        else:
            model = peers.empty_network(name)
            accepted.append((peers.parameter_count(model), name, peers.CLASSES if model.num_classes else 0))
    for parameters, name, classes in sorted(accepted):
        verdicts[name], detail = verdict(resnet, peers, name, parameters, classes, folder)
        print(f"{name}: {verdicts[name]} {detail} ({parameters / 1e6:.0f}M)", flush=True)
    shutil.rmtree(folder)

    counts = Counter(verdicts.values())
    totals.update(counts)
    with capsys.disabled():
        print(
            f"\n{module}: of {len(verdicts)},", ", ".join(f"{n} {what}" for what, n in counts.most_common())
        )
    assert [name for name in verdicts if verdicts[name] == "WRONG"] == []


@pytest.mark.parametrize("module", MODULES)
def test_no_config_that_timm_writes_is_refused_for_more_than_its_name(resnet, timm, peers, module, tmp_path):
    complaints = []
    for name in names_in(timm, module):
        if is_refused(resnet, name, tmp_path):
            continue
        timm.models._hub.save_config_for_hf(peers.empty_network(name), tmp_path / "config.json")
        complaints.append(resnet("info", "--pretrained", tmp_path, status=1).stderr)
    assert [text for text in complaints if "only 0 bytes" not in text] == []


def test_most_of_those_swept_are_equal(totals):
    if not totals:
        pytest.skip("it follows the sweep")
    assert totals["equal"] >= 0.8 * (totals["equal"] + totals["refused"] + totals["WRONG"])


@pytest.mark.parametrize("module", MODULES)
def test_networks_from_random_weights_have_timms_parameter_counts(resnet, timm, peers, module):
    size = 224  # which patches of 8, 14, 16 and 32 fit
    names = names_in(timm, module)
    rows = resnet(size, peers.CLASSES, *names, program="tests/count_parameters").stdout.splitlines()
    ours = {name: int(count) for name, count in map(str.split, rows)}
    theirs = {}
    for name in ours:
        sized = {"img_size": size} if peers.patch_size(name) else {}
        model = peers.empty_network(name, num_classes=peers.CLASSES, **sized)
        model.head_dist = None  # only distillation would train a second classifier
        theirs[name] = peers.parameter_count(model)
    assert ours and ours == theirs


def test_no_name_from_another_of_timms_modules_is_taken_for_one_of_ours(resnet, timm):
    others = [name for name in timm.list_models() if not timm.models.is_model_in_modules(name, MODULES)]
    assert resnet(224, 2, *others, program="tests/count_parameters").stdout == ""


def use_six_heads(attention, nn):
    attention.num_heads, attention.head_dim = 6, attention.attn_dim // 6


def pad_symmetrically(conv, nn):
    conv.__class__, conv.padding = nn.Conv2d, conv.kernel_size[0] // 2


def use_tanh_gelu(gelu, nn):
    gelu.forward = nn.GELU("tanh").forward


def use_relu(relu6, nn):
    relu6.forward = nn.ReLU().forward


def enlarge_epsilon(norm, nn):
    norm.eps *= 10


def count_padded_cells(pool, nn):
    pool.divisor_override = 4


@pytest.mark.parametrize(
    "name, layer, mistake",
    [
        ("vit_tiny_patch16_224", "LayerNorm", enlarge_epsilon),
        ("vit_tiny_patch16_224", "GELU", use_tanh_gelu),
        ("vit_tiny_patch16_224", "Attention", use_six_heads),
        ("convnext_atto", "LayerNorm2d", enlarge_epsilon),
        ("convnext_atto", "GELU", use_tanh_gelu),
        ("efficientnet_b0", "BatchNormAct2d", enlarge_epsilon),
        ("tf_efficientnet_b0", "Conv2dSame", pad_symmetrically),
        ("mobilenetv2_100", "ReLU6", use_relu),
        ("resnet26d", "AvgPool2d", count_padded_cells),
    ],
)
def test_a_small_mistake_would_show(peers, require, name, layer, mistake):
    network = peers.TimmNetwork(name)
    right, _ = peers.timm_outputs(network.model, network.images)
    for module in network.model.modules():
        if type(module).__name__ == layer:
            mistake(module, require("torch").nn)
    wrong, _ = peers.timm_outputs(network.model, network.images)
    print(f"{name}, {mistake.__name__}: {peers.relative_gap(wrong, right):.1e}")
    assert peers.relative_gap(wrong, right) > TOLERANCE
