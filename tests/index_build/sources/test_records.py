import json
from datetime import date

import pytest

from askspan.types import Document

EXPECTED_DOCUMENT = Document(id="7", title="Kiln", text="Oda lit it.", metadata={"site": "north"})


@pytest.mark.parametrize(
    "record",
    [
        {"id": "7", "title": "Kiln", "text": "Oda lit it.", "site": "north"},
        {"id": 7, "title": "Kiln", "text": "Oda lit it.", "site": "north"},
        {"_id": "7", "title": "Kiln", "text": "Oda lit it.", "metadata": {"site": "north"}},
        {"id": "7", "title": "Kiln", "contents": "Oda lit it.", "site": "north"},
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_record_variants_parse_equally_in_every_container(read, record, indent):
    assert read("a.jsonl", json.dumps(record)).documents == [EXPECTED_DOCUMENT]
    assert read("a.json", f"{json.dumps(record)}\n\n" * 2).documents == [EXPECTED_DOCUMENT, EXPECTED_DOCUMENT]
    for value in (record, [record], {"documents": [record]}):
        assert read("a.json", json.dumps(value, indent=indent)).documents == [EXPECTED_DOCUMENT]


def test_json_array_with_jsonl_extension_is_parsed(read):
    assert read("a.jsonl", json.dumps([{"text": "A."}], indent=2)).text == "A."


def test_json_record_with_text_and_documents_keeps_its_text(read):
    (document,) = read("a.json", '{"text": "Own.", "documents": ["a.pdf"]}').documents
    assert (document.text, document.metadata) == ("Own.", {"documents": ["a.pdf"]})
    documents = read("a.json", '{"text": "Own.", "documents": [{"text": "Child."}]}').documents
    assert [document.text for document in documents] == ["Own.", "Child."]


def test_json_record_without_text_field_is_rendered_as_pairs(read):
    record = {"boat_name": "Tern", "crew": ["Ida", "Oda"], "hull": {"wood": "oak", "age": None}, "insured": True}
    for name, value in [("a.jsonl", record), ("a.json", record), ("a.json", [record]), ("a.json", {"boats": [record]})]:
        assert read(name, json.dumps(value)).text == "boat name: Tern; crew: Ida, Oda; hull wood: oak; insured: true."


def test_json_object_without_records_is_skipped_in_directory(read, tmp_path):
    (tmp_path / "settings.json").write_text('{"theme": "dark"}')
    assert read(".").skipped == {"no documents in a known shape (.json)": 1}


def test_squad_paragraphs_are_deduplicated(read):
    paragraphs = [{"context": "One.", "qas": [{"id": "q"}]}, {"context": "Two.", "qas": []}]
    nested_documents = read("a.json", json.dumps({"data": [{"title": "Lake_Orm", "paragraphs": paragraphs}]})).documents
    rows = [
        {"id": n, "title": "Lake_Orm", "question": "?", "context": context}
        for n, context in enumerate(["One.", "One.", "Two."])
    ]
    assert read("a.json", json.dumps(rows)).documents == nested_documents
    assert [(document.title, document.text, document.metadata) for document in nested_documents] == [
        ("Lake Orm", "One.", {}),
        ("Lake Orm", "Two.", {}),
    ]


def test_beir_directory_yields_only_the_corpus(tmp_path, read):
    (tmp_path / "corpus.jsonl").write_text('{"_id": "1", "text": "A fact."}')
    (tmp_path / "queries.jsonl").write_text('{"_id": "1", "text": "A question?"}')
    (tmp_path / "qrels").mkdir()
    (tmp_path / "qrels/test.tsv").write_text("query-id\tcorpus-id\tscore\n1\t1\t1\n")
    assert read(".").text == "A fact."


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"id": "b", "text": "cut', "not valid JSON"),
        ("[1]", "not an object"),
        ('{"id": "b", "body": "x"}', 'no "text" field. Its fields are: id, body'),
        ('{"id": " ", "text": "x"}', "id is blank"),
        ('{"id": null, "text": "x"}', "id is blank"),
        ('{"id": "b", "text": ["x"]}', '"text" must be a string'),
        pytest.param("[" * 1_000_000, "nested too deeply", id="deep"),
    ],
)
def test_malformed_line_is_reported_and_other_lines_are_parsed(read, line, message):
    result = read("a.jsonl", f'{{"id": "a", "text": "One."}}\n\n{line}\n{{"id": "c", "text": "Two."}}')
    assert [document.id for document in result.documents] == ["a", "c"]
    (failure,) = result.failures
    assert failure.startswith("a.jsonl, line 3: ")
    assert message in failure


def test_failures_over_the_limit_are_counted_but_not_listed(read):
    failures = read("a.jsonl", "x\n" * 500).failures
    assert len(failures) == 11
    assert failures[-1] == "a.jsonl: 500 parse errors in total."


def test_invalid_json_error_has_line_number(read):
    assert read("a.json", '[\n{"text": "a"}\n{"text": "b"}]').failures[0].startswith("a.json, line 3: ")


def test_lone_surrogates_and_non_finite_numbers_are_replaced(read):
    (document,) = read("a.jsonl", r'{"id": "a", "text": "\ud83e \ud83e\udd89", "x": NaN, "y": 1e999}').documents
    assert (document.text, document.metadata) == ("\ufffd 🦉", {"x": None, "y": None})


def test_records_without_id_are_numbered_per_file(read, tmp_path):
    documents = read("a.jsonl", '{"text": "A."}\n\n{"text": "B."}').documents
    assert [document.id for document in documents] == [f"{tmp_path}/a.jsonl#1", f"{tmp_path}/a.jsonl#2"]


@pytest.mark.parametrize(
    "content",
    [
        'Lake,Depth,Note\nOrm,"41,5 m",cold\nVik,3 m,\n',
        "Lake;Depth;Note\r\nOrm;41,5 m;cold\r\nVik;3 m;\r\n",
        "\ufeffsep=;\nLake;Depth;Note\nOrm;41,5 m;cold\nVik;3 m\n",
        "```csv\nLake;Depth;Note\nOrm;41,5 m;cold\nVik;3 m\n```\n",
        "Lake\tDepth\tNote\nOrm\t41,5 m\tcold\nVik\t3 m\t\n",
        'Lakes of 2020,,\n,,\nLake,Depth,Note,,\n\nOrm, "41,5 m", cold,,\n,,\nVik,3 m,,,\nLake,Depth,Note\n',
    ],
)
def test_csv_row_is_rendered_with_headers(read, content):
    result = read("a.csv", content)
    assert not result.failures
    assert [document.text for document in result.documents] == [
        "Lake: Orm; Depth: 41,5 m; Note: cold.",
        "Lake: Vik; Depth: 3 m.",
    ]
    assert result.documents[0].metadata == {"Lake": "Orm", "Depth": "41,5 m", "Note": "cold"}


def test_csv_title_rows_are_appended_to_title(read):
    (document,) = read("lakes.csv", "Exported in May,,\nLake,Depth,Note\nOrm,41 m,cold\n").documents
    assert document.title == "lakes, Exported in May"


def test_csv_two_row_header_is_merged(read):
    text = read("a.csv", "Lake,,1990,,2020\nname,shore,depth,fish,depth\nOrm,north,41,pike,39\n").text
    assert text == "name: Orm; shore: north; 1990 depth: 41; fish: pike; 2020 depth: 39."
    assert len(read("a.csv", "Lake,,Shore\nOrm,cold,north\nVik,warm,south\n").documents) == 2


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Name,Phone,\nIda,555 0101,mornings\nOda,555 0102,Fridays", "Name: Ida; Phone: 555 0101; mornings."),
        ("Boat,Skipper,\nTern,Ida,oak\nSkua,Oda,pine", "Boat: Tern; Skipper: Ida; oak."),
        ("Boat,,Length\nTern,oak,unknown\nSkua,pine,12", "Boat: Tern; oak; Length: unknown."),
        ("Boat,,Port,\nTern,oak,Vik,old\nSkua,pine,Orm,new", "Boat: Tern; oak; Port: Vik; old."),
        (",Hull,Port\nTern,oak,Vik\nSkua,pine,Orm", "Tern; Hull: oak; Port: Vik."),
        ("Author,Ida\nBoat,Crew,Port\nTern,4,Vik\nSkua,2,Orm", "Boat: Tern; Crew: 4; Port: Vik."),
        (",,\n,Fleet,\n,Boat,Crew\n,Tern,4\n,Skua,2", "Boat: Tern; Crew: 4."),
        ("2019,2020,Bay\n41,39,North\n7,8,South", "2019: 41; 2020: 39; Bay: North."),
        ("Size,10,20,30\nSmall,4,5,9\nLarge,7,8,12", "Size: Small; 10: 4; 20: 5; 30: 9."),
        ("Bay,Depth,\n,May,June\nNorth,4,5\nSouth,6,7", "Bay: North; Depth May: 4; Depth June: 5."),
        ("Bay,Warden,\n,Day,Night\nNorth,Ida,Oda\nSouth,Per,Eli", "Bay: North; Warden Day: Ida; Warden Night: Oda."),
        (
            ",2019,,2020,\nBay,Low,High,Low,High\nA,1,2,3,5\nB,2,4,5,9",
            "Bay: A; 2019 Low: 1; 2019 High: 2; 2020 Low: 3; 2020 High: 5.",
        ),
        ("0\tFirst passage.\n1\tSecond passage.", "0; First passage."),
        ("North,41,Ida\nSouth,7,Oda", "North; 41; Ida."),
    ],
)
def test_csv_header_is_located(read, content, expected):
    result = read("a.csv", content)
    assert (result.documents[0].text, len(result.documents), result.failures) == (expected, 2, [])


def test_csv_with_text_column_is_parsed_as_records(read):
    assert read("a.csv", "ID,Title,Text,site\n7,Kiln,Oda lit it.,north\n").documents == [EXPECTED_DOCUMENT]


def test_quoted_cell_may_contain_newline(read):
    assert read("a.tsv", 'id\ttext\ttitle\n1\t"One.\nTwo."\tKiln\n').text == "One.\nTwo."


def test_single_column_csv_is_not_split_at_commas(read):
    texts = ["It rained.", "Oda came, and left.", "It snowed.", "Per came, too."]
    assert [document.text for document in read("a.csv", "\n".join(["text", *texts])).documents] == texts


def test_unquoted_tsv_keeps_quotation_marks(read):
    documents = read("a.tsv", 'id\ttext\na\t"Salt" is a song.\nb\t"Never closed\nc\tThird.\n').documents
    assert [document.text for document in documents] == ['"Salt" is a song.', '"Never closed', "Third."]


@pytest.mark.parametrize(
    ("content", "failure"),
    [
        ("a,b\nx,y\nx,y\nx,y,z\n", "line 4: The row has 3 cells under 2 headers"),
        ('a,b\nx,y\nx,"y\nx,y\n', "line 3: The row that starts here has an unclosed"),
    ],
)
def test_malformed_row_error_has_line_number(read, content, failure):
    assert failure in read("a.csv", content).failures[0]


def test_parquet_rows_become_documents(read, tmp_path):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    url = "https://simple.wikipedia.org/wiki/Orm"
    rows = [{"id": str(n), "url": url, "title": "Orm", "text": "A lake.", "day": date(2020, 1, 2)} for n in range(100)]
    parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "a.parquet", row_group_size=30)
    documents = read("a.parquet").documents
    assert len(documents) == 100
    assert documents[99] == Document(id="99", title="Orm", text="A lake.", metadata={"url": url, "day": "2020-01-02"})
    assert "is not Parquet" in read("b.parquet", "words and more words").failures[0]


def test_json_with_both_container_keys_keeps_all_records(read):
    result = read("a.json", '{"data": [{"text": "Lit."}], "documents": [{"text": "Cold."}]}')
    assert [document.text for document in result.documents] == ["Lit.", "Cold."]
