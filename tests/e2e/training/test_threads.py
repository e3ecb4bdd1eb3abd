"""Training with every background thread at work. scripts/check-peers runs this under ThreadSanitizer."""

from support.data import COLOURS, TINY, encoded, photo, split_folders, write

MEGAPIXEL = (1000, 1000)


def test_loader_threads_and_background_saves_change_no_weight(resnet, weights, tmp_path):
    data = split_folders(tmp_path / "data")
    # The loader's threads share a cache of large photos, and the list of bad files already reported.
    for name, colour in COLOURS.items():
        write(data / "train" / name / "large.jpg", encoded(photo(colour, 50, MEGAPIXEL)))
    write(data / "train/red/cut.jpg", encoded(photo(COLOURS["red"], 51))[:-200])
    flags = ["train", "--data_dir", data, *TINY, "--image_size", 24, "--train_steps", 24]
    flags += ["--steps_per_eval", 8, "--save_checkpoints_steps", 2]

    resnet(*flags, "--model_dir", tmp_path / "one", "--loader_threads", 1)
    done = resnet(
        *flags, "--model_dir", tmp_path / "many", "--loader_threads", 4, "--use_async_checkpointing"
    )
    assert done.stderr.count("cut.jpg") == 1
    assert weights(tmp_path / "many") == weights(tmp_path / "one")
