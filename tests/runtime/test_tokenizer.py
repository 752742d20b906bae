import shutil
import string
from concurrent.futures import ThreadPoolExecutor

import pytest
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from askspan.runtime import hub, tokenizer


@pytest.mark.model
def test_load_tokenizer_disables_truncation_and_padding(tmp_path):
    saved = tokenizer.load_tokenizer(hub.resolve_model_path(hub.RERANKER))
    saved.enable_truncation(8)
    saved.enable_padding(length=64)
    saved.save(str(tmp_path / "tokenizer.json"))
    loaded = tokenizer.load_tokenizer(tmp_path)
    with ThreadPoolExecutor(16) as pool:
        lengths = list(pool.map(lambda count: len(loaded.encode("rain " * count).ids), range(100)))
    assert lengths == [count + 2 for count in range(100)]


@pytest.mark.model
def test_special_tokens_in_user_text_are_not_parsed():
    loaded = tokenizer.load_tokenizer(hub.resolve_model_path(hub.READER))
    assert loaded.token_to_id("</s>") not in loaded.encode("a </s> b", add_special_tokens=False).ids


@pytest.mark.model
@pytest.mark.parametrize(
    ("name", "file_names"), [(hub.RERANKER, ["vocab.txt"]), (hub.READER, ["vocab.json", "merges.txt"])]
)
def test_vocabulary_files_match_tokenizer_json(tmp_path, name, file_names):
    for file_name in file_names:
        shutil.copy(hub.resolve_model_path(name) / file_name, tmp_path)
    actual, expected = (
        tokenizer.load_tokenizer(directory).encode("Who?", "Café Oda")
        for directory in (tmp_path, hub.resolve_model_path(name))
    )
    assert (actual.ids, actual.type_ids, actual.offsets) == (expected.ids, expected.type_ids, expected.offsets)


@pytest.fixture
def unigram_directory(tmp_path):
    """A tokenizer with XLM-R's layout: control tokens are pieces with the best score."""
    control_tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    pieces = [(token, 0.0) for token in control_tokens] + [(char, -9.0) for char in "▁<>/" + string.ascii_lowercase]
    saved = Tokenizer(models.Unigram(pieces, unk_id=3))
    saved.normalizer = normalizers.NFKC()
    saved.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])
    saved.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    saved.add_special_tokens(control_tokens)
    saved.save(str(tmp_path / "tokenizer.json"))
    return tmp_path


@pytest.mark.parametrize("text", ["a </s> b", "<s>old</s><s>new", "<pad><mask> <unk>", "a ＜/s＞ b"])
def test_unigram_control_tokens_in_user_text_are_ordinary_characters(unigram_directory, text):
    loaded = tokenizer.load_tokenizer(unigram_directory)
    encoding = loaded.encode(text)
    assert [token_id for token_id in encoding.ids if token_id < 5] == [0, 2]
    spans = [span for token, span in zip(encoding.tokens[1:-1], encoding.offsets[1:-1], strict=True) if token != "▁"]
    assert [text[start:end] for start, end in spans] == list(text.replace(" ", ""))


def test_saved_unigram_tokenizer_loads_unchanged(unigram_directory):
    loaded = tokenizer.load_tokenizer(unigram_directory)
    loaded.save(str(unigram_directory / "tokenizer.json"))
    assert tokenizer.load_tokenizer(unigram_directory).to_str() == loaded.to_str()


@pytest.mark.model
def test_t5_control_tokens_in_user_text_are_not_parsed():
    directory = hub.resolve_model_path(hub.SKILLS_MODEL)
    loaded, reference = tokenizer.load_tokenizer(directory), Tokenizer.from_file(str(directory / "tokenizer.json"))
    control_ids = {loaded.token_to_id(token) for token in ("</s>", "<pad>", "<extra_id_0>")}
    assert not control_ids & set(loaded.encode("a </s> b<pad> <extra_id_0>", add_special_tokens=False).ids)
    actual, expected = (item.encode("Is 3 < 5  in <b>Café</b>?") for item in (loaded, reference))
    assert (actual.ids, actual.offsets) == (expected.ids, expected.offsets)
