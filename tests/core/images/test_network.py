import shutil

import pytest
from PIL import Image
from tiny_network import save_network

from npr_spark.core.pretrained import NetworkVersion
from npr_spark.errors import ConfigError
from npr_spark.features.images.network import FEATURES_SCHEMA, ImageNetwork

transformers = pytest.importorskip("transformers")

SIZES = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "image_size": 32}
CONFIGS = {
    "dinov2": SIZES,
    "vit": SIZES,
    "resnet": {"embedding_size": 4, "hidden_sizes": [8], "depths": [1]},
}


@pytest.fixture(params=CONFIGS)
def folder(request, tmp_path):
    """A tiny network with random weights, saved with a classifier as published ones are."""
    config = transformers.AutoConfig.for_model(request.param, **CONFIGS[request.param])
    transformers.AutoModelForImageClassification.from_config(config).save_pretrained(tmp_path)
    transformers.ViTImageProcessorPil(size={"height": 32, "width": 32}).save_pretrained(tmp_path)
    return str(tmp_path)


def test_each_file_gets_features_or_a_reason(folder, encode):
    red, blue = (encode(Image.new("RGB", (40, 3), colour)) for colour in ("red", "blue"))
    table = ImageNetwork(folder, batch_size=2).extract([None, b"junk", red, None, blue, red])
    visual = table["visual"].to_pylist()
    assert table.schema == FEATURES_SCHEMA
    assert [row and len(row) for row in visual] == [None, None, 8, None, 8, 8]
    assert table["problem"].is_null().to_pylist() == [False, False, True, False, True, True]
    assert visual[2] == pytest.approx(visual[5], abs=1e-5)
    assert visual[2] != pytest.approx(visual[4], abs=1e-5)


def test_each_load_gives_the_same_features(folder, encode):
    files = [encode(Image.new("RGB", (40, 40), "red"))]
    assert ImageNetwork(folder).extract(files).equals(ImageNetwork(folder).extract(files))


def test_a_folder_with_no_model_is_refused(tmp_path):
    with pytest.raises(ConfigError, match="cannot load the model"):
        ImageNetwork(str(tmp_path))


def test_a_folders_revision_follows_its_weights_and_not_its_place(tmp_path):
    save_network(tmp_path / "first", seed=0)
    shutil.copytree(tmp_path / "first", tmp_path / "copy")
    (tmp_path / "copy" / "README.md").write_text("Copied.")
    first, copy = (NetworkVersion.resolve(str(tmp_path / name)) for name in ("first", "copy"))
    assert first.revision == copy.revision
    save_network(tmp_path / "first", seed=1)
    copy.require_unchanged()
    with pytest.raises(ConfigError, match="have changed"):
        first.require_unchanged()


def test_a_pinned_commit_is_loaded_after_the_hubs_branch_has_moved(tmp_path, monkeypatch, encode):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    cache, files = tmp_path / "models--site--tiny", [encode(Image.new("RGB", (40, 40), "red"))]
    (cache / "refs").mkdir(parents=True)

    def publish(commit, seed):
        save_network(cache / "snapshots" / commit, seed)
        (cache / "refs" / "main").write_text(commit)

    publish("a" * 40, seed=0)
    pinned, before = NetworkVersion.resolve("site/tiny"), ImageNetwork("site/tiny").extract(files)
    publish("b" * 40, seed=1)
    assert (pinned.revision, NetworkVersion.resolve("site/tiny").revision) == ("a" * 40, "b" * 40)
    assert ImageNetwork(pinned.name, pinned.revision).extract(files).equals(before)
    assert not ImageNetwork(pinned.name).extract(files).equals(before)
