"""Files that PyTorch's own torch.save wrote, against the same weights as safetensors."""

import json
from argparse import Namespace

import numpy as np
import pytest
from support.torch_files import state_dict, torch_plain, torch_zip
from support.torch_weights import made_up_weights

both_formats = pytest.mark.parametrize("zipped", [True, False])


@pytest.fixture(scope="module")
def torch(require):
    return require("torch")


@pytest.fixture
def network(torch, require):
    torch.manual_seed(0)
    model = require("timm").create_model("resnet18", num_classes=5)
    model(torch.randn(2, 3, 32, 32)).sum().backward()
    return model


@pytest.fixture
def check(resnet, torch, require, tmp_path):
    def digest(path):
        return json.loads(resnet("info", "--json", "--pretrained", path).stdout)["weights_sha256"]

    def same(saved, expected, zipped=True, **options):
        torch.save(saved, tmp_path / "m.pt", _use_new_zipfile_serialization=zipped, **options)
        plain = {name: value.detach().float().contiguous().clone() for name, value in expected.items()}
        require("safetensors.torch").save_file(plain, tmp_path / "twin.safetensors")
        assert digest(tmp_path / "m.pt") == digest(tmp_path / "twin.safetensors")

    return same


@both_formats
@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "bfloat16"])
def test_channels_last_parameters_of_each_type(torch, check, network, zipped, dtype):
    network.to(getattr(torch, dtype), memory_format=torch.channels_last)
    check(network.state_dict(keep_vars=True), network.state_dict(), zipped)


@both_formats
def test_parameters_that_share_one_storage(torch, check, network, zipped):
    flat = torch.nn.utils.parameters_to_vector(network.parameters()).detach()
    torch.nn.utils.vector_to_parameters(flat, network.parameters())
    check(network.state_dict(), network.state_dict(), zipped)


@both_formats
@pytest.mark.parametrize("protocol", [1, 2, 5])
def test_a_checkpoint_with_all_the_state_of_training(torch, check, network, tmp_path, zipped, protocol):
    optimizer = torch.optim.AdamW(network.parameters())
    optimizer.step()
    schedules = torch.optim.lr_scheduler
    checkpoint = {
        "model_state_dict": torch.nn.DataParallel(network).state_dict(),
        "optimizer": optimizer.state_dict(),
        "steps": schedules.MultiStepLR(optimizer, [3, 6]).state_dict(),
        "cycle": schedules.OneCycleLR(optimizer, 0.1, total_steps=9).state_dict(),
        "plateau": schedules.ReduceLROnPlateau(optimizer).state_dict(),
        "random": (torch.get_rng_state(), np.random.RandomState(0).get_state()),
        "args": Namespace(out=tmp_path, device=torch.device("cpu"), dtype=torch.half, size=torch.Size([3])),
        "version": torch.__version__,
    }
    check(checkpoint, network.state_dict(), zipped, pickle_protocol=protocol)


def test_a_file_saved_without_crcs(require, check, network):
    with require("torch.utils.serialization.config").patch("save.compute_crc32", False):
        check(network.state_dict(), network.state_dict())


def test_timms_checkpoint_gives_what_timm_takes_from_it(resnet, torch, require, network, tmp_path):
    timm = require("timm")
    average = require("timm.utils").ModelEmaV3(network)
    optimizer = torch.optim.SGD(network.parameters(), 0.1, momentum=0.9)
    optimizer.step()
    folders = {"checkpoint_dir": tmp_path, "recovery_dir": tmp_path}
    saver = timm.utils.CheckpointSaver(network, optimizer, Namespace(model="resnet18"), average, **folders)
    saver.save_checkpoint(0, metric=0.5)
    taken = timm.models.load_state_dict(str(tmp_path / "last.pth.tar"))
    assert not torch.equal(taken["fc.bias"], network.fc.bias)
    require("safetensors.torch").save_file(taken, tmp_path / "twin.safetensors")
    ours, twin = (
        json.loads(resnet("info", "--json", "--pretrained", tmp_path / name).stdout)["weights_sha256"]
        for name in ("last.pth.tar", "twin.safetensors")
    )
    assert ours == twin


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("form", ["zip", "plain"])
def test_a_whole_module_is_refused_with_the_way_out(resnet, torch, network, tmp_path, form):
    torch.save(network, tmp_path / "m.pt", _use_new_zipfile_serialization=form == "zip")
    assert (
        "torch.save(model.state_dict()" in resnet("info", "--pretrained", tmp_path / "m.pt", status=1).stderr
    )


@pytest.mark.parametrize("encode", [torch_zip, torch_plain])
def test_pytorch_reads_the_files_that_the_other_tests_make(torch, tmp_path, encode):
    weights = {name: np.asfortranarray(value) for name, value in made_up_weights().items()}
    (tmp_path / "m.pt").write_bytes(encode(state_dict(weights)))
    read = torch.load(tmp_path / "m.pt", weights_only=False)
    np.testing.assert_equal({name: value.numpy() for name, value in read.items()}, weights)
