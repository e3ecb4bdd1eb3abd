"""Tiny made-up networks under the names that --pretrained auto chooses among."""

from support.siglip import made_up_image_tower, save_siglip
from support.torch_weights import made_up_weights, save_model, timm_config

SMALL = "timm/mobilenetv3_large_100.ra_in1k"
MIDDLE = "facebook/dinov2-small"
LARGE = "google/siglip2-base-patch16-224"
COMMIT = "1" * 40


def resnet_of(filters):
    return lambda folder: save_model(folder, made_up_weights(filters=filters), timm_config())


def blind(folder):
    """Gives every image the same features."""
    weights = made_up_weights()
    weights["conv1.weight"] *= 0
    return save_model(folder, weights, timm_config())


def siglip(folder):
    return save_siglip(folder, made_up_image_tower())


USUAL = {SMALL: resnet_of(4), MIDDLE: resnet_of(8), LARGE: siglip}


def offline_hub(home, networks=USUAL):
    """Fills a cache as the hub's clients do, and returns the environment that reads it with no connection."""
    for name, save in networks.items():
        repository = home / "hub" / f"models--{name.replace('/', '--')}"
        snapshot = save(repository / "snapshots" / COMMIT)
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs/main").write_text(COMMIT)
        absent = repository / ".no_exist" / COMMIT
        absent.mkdir(parents=True, exist_ok=True)
        for file in ("preprocessor_config.json", "processor_config.json", "adapter_config.json"):
            if not (snapshot / file).exists():
                (absent / file).touch()
    return {"HF_HOME": str(home), "HF_HUB_CACHE": str(home / "hub"), "HF_HUB_OFFLINE": "1"}
