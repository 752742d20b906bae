import bz2
import gzip
import lzma

import pytest

from askspan.errors import InputError
from askspan.skills.graph.triples import MAX_NAME_CHARACTERS, read_triples

EXPECTED = [("Café Orm", "sells", "bread, rye", 1.0), ("Jon Hale", "extension", "4471", 1.0)]
TSV = "Café Orm\tsells\tbread, rye\nJon Hale\textension\t4471\n"
CSV = 'Café Orm,sells,"bread, rye"\nJon Hale,extension,4471\n'
JSON_ROWS = ['["Café Orm", "sells", "bread, rye"]', '["Jon Hale", "extension", 4471, 1]']


def read_content(tmp_path, content, name="triples.txt"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return list(read_triples(tmp_path / name))


@pytest.mark.parametrize(
    "content",
    [
        TSV,
        CSV,
        TSV.replace("\t", ";"),
        TSV.replace("\t", " | "),
        "\ufeff" + CSV.replace("\n", "\r\n"),
        TSV.encode("utf-16"),
        CSV.encode("cp1252"),
        "Subject,Predicate,Object\n" + CSV,
        "person,relationship,other\n" + CSV,
        "Staff facts,,\nExported,2026,\n,,\nhead,relation,tail\n" + CSV + ",,\n",
        "# A comment\n\n" + TSV,
        "head,relation,tail\n" + CSV.replace("\n", "\nhead,relation,tail\n", 1),
        ',source,target,type,note\n0,Café Orm,"bread, rye",sells,new\n1,Jon Hale,4471,extension,\n',
        "\n".join(JSON_ROWS),
        "\n".join(["// A comment", JSON_ROWS[0], "", JSON_ROWS[1]]),
        f"[\n  {JSON_ROWS[0]},\n  {JSON_ROWS[1]}\n]",
        '{"tail": "bread, rye", "head": "Café Orm", "relation": "sells"}\n'
        '{"subject": "Jon Hale", "predicate": "extension", "object": 4471}',
    ],
)
def test_formats_give_same_triples(tmp_path, content):
    assert read_content(tmp_path, content) == EXPECTED


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_file(tmp_path, suffix, module):
    assert read_content(tmp_path, module.compress(TSV.encode()), f"triples.tsv.{suffix}") == EXPECTED


@pytest.mark.parametrize("details", ['{"weight": 2.0}', '"{""weight"": 2.0}"'])
def test_conceptnet_assertions_keep_only_english_concepts(tmp_path, details):
    rows = [
        ("/r/IsA", "/c/en/ice_cream/n/wn/food", "/c/en/dessert"),
        ("/r/Synonym", "/c/fr/glace", "/c/en/ice_cream"),
        ("/r/ExternalURL", "/c/en/dessert", "http://example.org/dessert"),
    ]
    content = "".join(f"/a/[{'/,'.join(row)}/]\t{'\t'.join(row)}\t{details}\n" for row in rows)
    assert read_content(tmp_path, content, "assertions.csv") == [("ice cream", "IsA", "dessert", 2.0)]


@pytest.mark.parametrize("row", [("Start", "leads to", "End"), ("Oslo", "type", "city"), ("#1", "costs", "2.50")])
def test_first_triple_is_not_mistaken_for_header(tmp_path, row):
    assert read_content(tmp_path, ",".join(row)) == [(*row, 1.0)]


def test_weight_with_decimal_comma(tmp_path):
    assert read_content(tmp_path, "head;relation;tail;weight\ncat;eats;fish;0,5\n") == [("cat", "eats", "fish", 0.5)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\tb\tc\nd\te\n", "line 2: Expected head, relation, tail"),
        ("d\te\na\tb\tc\n", "line 1: Expected head, relation, tail"),
        ("a,b,c\na,,c\n", "line 2: The relation must be non-empty"),
        ("a,b,c\nBrenn, Oda,knows,Hale\n", 'line 2: The weight must be a number of at least 0, got "Hale"'),
        ("head,relation,tail\nBrenn, Oda,knows,Hale\n", "line 2: The row has 4 fields"),
        ("id,person,relation,other\n1,a,b,c\n", "line 1: The header has no column named head"),
        ("source,target,weight\na,b,1\n", "line 1: The header has no column named relation"),
        ("a,b,c,nan\n", "line 1: The weight"),
        ("a,b,c,-1\n", "line 1: The weight"),
        ('a,b,c\n"a,b,c\n', "line 2: .*quotation mark"),
        ('["a", "b", "c"]\n["a", "b"\n', "line 2: Invalid JSON"),
        ('["a", "b", null]', "line 1: The tail must be non-empty"),
        ('{"id": "a", "text": "b"}', "line 1: Expected"),
        pytest.param("[" * 200_000, "line 1: The JSON is nested too deeply", id="nested"),
        pytest.param(f"a,b,{'c' * (MAX_NAME_CHARACTERS + 1)}", "line 1: The tail exceeds the limit", id="long"),
    ],
)
def test_invalid_row_names_file_and_line(tmp_path, content, message):
    with pytest.raises(InputError, match=f"triples.txt, {message}"):
        read_content(tmp_path, content)


def test_truncated_compressed_file(tmp_path):
    with pytest.raises(InputError, match=r"triples\.gz: .*corrupt or truncated"):
        read_content(tmp_path, gzip.compress(TSV.encode() * 100)[:-20], "triples.gz")


def test_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*missing\.tsv"):
        list(read_triples(tmp_path / "missing.tsv"))
