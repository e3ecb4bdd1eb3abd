"""Steps of --task multilabel against PyTorch's BCEWithLogitsLoss."""

import numpy as np
from safetensors.numpy import load_file
from support.data import write
from support.torch_weights import made_up_weights, save_model, save_photo, timm_config

MARKS = np.array([[1, 0, 0], [1, 1, 0], [0, 0, 0], [1, 0, 1], [0, 1, 0], [1, 0, 0]])
RATE, SMOOTHING = 0.1, 0.2


def test_steps_with_smoothing_and_class_weights(resnet, require, tmp_path):
    torch = require("torch")
    files = [tmp_path / f"{index}.png" for index in range(len(MARKS))]
    for index, file in enumerate(files):
        save_photo(file, index)
    rows = [
        "file,a,b,c",
        *(",".join([file.name, *map(str, row)]) for file, row in zip(files, MARKS, strict=True)),
    ]
    start = save_model(tmp_path / "start", made_up_weights(), timm_config())
    flags = f"""--task multilabel --validation_fraction 0 --fine_tune --batch_size {len(MARKS)}
        --optimizer momentum --momentum 0 --weight_decay 0 --label_smoothing {SMOOTHING}
        --class_weights balanced --warmup_epochs 0 --learning_rate_schedule constant
        --learning_rate {RATE} --train_steps 4 --save_checkpoints_steps 1""".split()
    listed = write(tmp_path / "list.csv", "\n".join(rows).encode())
    resnet("train", "--train_csv", listed, "--model_dir", tmp_path / "run", "--pretrained", start, *flags)
    resnet("predict", "--pretrained", start, "--embeddings", tmp_path / "features.npy", *files)

    first, last = (load_file(tmp_path / f"run/model-{step}.safetensors") for step in (1, 4))
    names = ["classifier/kernel", "classifier/bias"]
    kernel, bias = (torch.tensor(first[name], requires_grad=True) for name in names)
    features, marks = torch.tensor(np.load(tmp_path / "features.npy")), torch.tensor(MARKS).float()
    loss = torch.nn.BCEWithLogitsLoss(pos_weight=(1 - marks).sum(0) / marks.sum(0), reduction="sum")
    optimizer = torch.optim.SGD([kernel, bias], RATE)
    for _ in range(3):
        optimizer.zero_grad()
        (loss(features @ kernel + bias, marks * (1 - SMOOTHING) + SMOOTHING / 2) / len(MARKS)).backward()
        optimizer.step()
    for name, theirs in zip(names, (kernel, bias), strict=True):
        np.testing.assert_allclose(
            last[name] - first[name], theirs.detach().numpy() - first[name], rtol=1e-3, atol=1e-6
        )
