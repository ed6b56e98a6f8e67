import numpy as np
import pytest

from npr_spark.core.products.text_model import PretrainedTextModel

transformers = pytest.importorskip("transformers")


def test_a_model_in_a_folder_gives_its_words_and_unit_vectors(tmp_path):
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "dog", "bowl", "##s"]
    transformers.BertTokenizer({token: n for n, token in enumerate(tokens)}).save_pretrained(
        tmp_path
    )
    config = transformers.BertConfig(
        vocab_size=8, hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8
    )
    transformers.BertModel(config).save_pretrained(tmp_path)

    model = PretrainedTextModel(str(tmp_path))
    vectors = model.embed(["dog bowls", "dog"])
    assert model.words() == ["bowl", "dog"]
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-5)
    np.testing.assert_allclose(vectors[1], model.embed(["dog"])[0], atol=1e-5)
    assert model.embed([]).shape == (0, 8)
