import pytest

WESTERN_TEXT = "Item,Price\r\nCafé crème,€4\r\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_windows_encodings_need_no_option(read, encoding):
    assert read("a.csv", WESTERN_TEXT.encode(encoding)).text == "Item: Café crème; Price: €4."


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Озеро замерзает в ноябре.", "cp1251"),
        ("Озеро замерзает в ноябре.", "koi8-r"),
        ("湖は十一月に凍ります。", "cp932"),
        ("湖は十一月に凍ります。", "euc-jp"),
        ("Přívoz odjíždí v devět hodin a vrací se večer.", "cp1250"),
        ("Feribot saat dokuzda kalkıyor ve akşam dönüyor.", "cp1254"),
        ("José Muñoz, Málaga; Zoë, Köln", "cp1252"),
        ("name,note\n4 °C,x\n50 µg,y", "cp1252"),
        ("도서관은 월요일에 닫습니다.", "cp949"),
        ("圖書館每週一閉館。", "big5"),
        ("The ferry leaves at nine. Tromsø runs it. The water is 4 °C.", "cp1252"),
    ],
)
def test_other_code_pages_are_detected(read, text, encoding):
    assert read("a.txt", text.encode(encoding)).text == text


def test_encoding_is_detected_after_long_ascii_prefix(read):
    text = "The kiln was lit.\n" * 20_000 + "Renée’s café."
    assert read("a.txt", text.encode("cp1252")).text == text


def test_encoding_option_does_not_apply_to_unicode_files(read, tmp_path):
    for encoding in ("utf-8", "utf-16", "cp1250"):
        (tmp_path / f"{encoding}.txt").write_bytes("Łódź".encode(encoding))
    assert [document.text for document in read(".", encoding="cp1250").documents] == ["Łódź"] * 3


def test_invalid_byte_error_has_line_number(read):
    content = "A café.\n".encode() * 5_000 + b"\xff"
    assert read("a.txt", content).failures[0].startswith("a.txt, line 5001: Invalid UTF-8 text: contains the byte 0xff")


def test_invalid_byte_after_byte_order_mark_is_error(read):
    assert "Invalid UTF-8" in read("a.txt", "Café ".encode("utf-8-sig") + b"\xff x").failures[0]


def test_invalid_byte_does_not_change_json_encoding(read):
    result = read("a.jsonl", '{"text": "Café crème"}\n'.encode() + b'{"text": "\xa34"}\n')
    assert [document.text for document in result.documents] == ["Café crème"]
    assert result.failures[0].startswith("a.jsonl, line 2: Invalid UTF-8")
    assert read("b.jsonl", b'{"text": "\xa34"}', encoding="cp1252").text == "£4"


@pytest.mark.parametrize(
    ("label", "text", "encoding"), [("utf-16", "Café crème", "cp1252"), ("iso-8859-9", "“Kaş”", "cp1254")]
)
def test_inexact_charset_declaration_is_read_as_in_a_browser(read, label, text, encoding):
    assert read("a.html", f'<meta charset="{label}"><p>{text}'.encode(encoding)).text == text


def test_early_invalid_byte_is_error_with_utf8_option(read):
    assert "line 1: Invalid UTF-8" in read("a.txt", "Café ".encode() + b"\xa34", encoding="utf-8").failures[0]
