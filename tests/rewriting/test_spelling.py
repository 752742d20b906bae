import pytest

from askspan.rewriting.rewriter import QueryRewriter

TEXT = (
    "Edda Marwick and Piet Jansen run the junior club at Sillmouth, in Iceland. Life jackets are inspected by Ida "
    "Voss. Part-time staff use the Heron and the Robin, which take 20245 litres. The kiln contains a kernel of clay."
)


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("who runs the junoir clubb", "who runs the junior club"),
        ("Who inpsects life jakets?", "Who inspects life jackets?"),
        ("What does the kilnn contian?", "What does the kiln contain?"),
        ("What do part-tiem staff use?", "What do part-time staff use?"),
        ("What is the kernal made of?", "What is the kernel made of?"),
        ("Who is Edda Marwcik?", "Who is Edda Marwick?"),
        ("who works in silmlouth", "who works in sillmouth"),
    ],
)
def test_typo_is_corrected(create_store, question, expected):
    assert QueryRewriter().rewrite(create_store(club=TEXT), question, None) == expected


def test_names_numbers_words_and_code_are_not_corrected(create_store):
    store = create_store(club=TEXT)
    names = ["Ireland", "Jensen", "jensen", "Janssen", "Robyn", "Herron", "Marwack", "Sillmouths", "Vass", "Eddy"]
    for word in [*names, "20254", "clap", "packets", "--kernal", "src/kernal", "kernal.py", "kernal()"]:
        assert QueryRewriter().rewrite(store, f"Who runs the {word} club?", None) is None


def test_correction_uses_only_filtered_documents(create_store):
    store = create_store(club=TEXT, shop="The shop sells rope.")
    assert QueryRewriter().rewrite(store, "Who inspects the jakets?", {"name": "shop"}) is None
