import numpy as np
import pytest

from npr_spark.products.text.encoder import PretrainedTextModel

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


def test_a_sentencepiece_model_gives_whole_words_and_reads_them_in_the_case_it_knows(tmp_path):
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁hund", "▁Katze", "▁ka", "tze", "ing", "▁2"]
    transformers.XLMRobertaTokenizer([(piece, -1.0) for piece in pieces]).save_pretrained(tmp_path)
    config = transformers.BertConfig(
        vocab_size=12,
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=8,
    )
    transformers.BertModel(config).save_pretrained(tmp_path)

    model = PretrainedTextModel(str(tmp_path))
    assert model.words() == ["hund", "ka"]
    np.testing.assert_array_equal(model.embed(["katze"]), model.embed(["Katze"]))
    hund, repeated, other = model.embed_static(["hund", "hund hund", "ka"])
    np.testing.assert_allclose(hund, repeated, atol=1e-6)
    assert hund @ other < 0.99
