import gzip
from email.message import EmailMessage

import pytest

SEPARATOR = b"From ida@example.org Mon Mar  2 09:30:00 2026\n"


def build_message(subject="Café keys", body="The code is 5182."):
    message = EmailMessage()
    message["Subject"], message["From"] = subject, "Zoë <zoe@example.org>"
    message["Date"] = "Mon, 02 Mar 2026 09:30:00 +0100"
    message.set_content(body)
    return message


def test_message_yields_headers_and_richest_alternative(read):
    message = build_message(body="Open this in a browser.")
    message.add_alternative("<h1>Gate</h1><p>The code is <b>5182</b>.", subtype="html")
    (document,) = read("a.eml", bytes(message)).documents
    assert document.title == "Café keys"
    assert document.metadata == {"from": "Zoë <zoe@example.org>", "date": "2026-03-02T09:30:00+01:00"}
    assert document.text == (
        "Subject: Café keys.\nFrom: Zoë <zoe@example.org>.\nDate: Mon, 02 Mar 2026 09:30:00 +0100.\n\n"
        "Gate\n\nThe code is 5182."
    )


@pytest.mark.parametrize(
    "content",
    [
        b"Content-Type: text/plain; charset=iso-8859-1\n\n\x93Caf\xe9\x94 is open.",
        b"Content-Type: text/plain; charset=unknown-8bit\nDate: never\n\n\xe2\x80\x9cCaf\xc3\xa9\xe2\x80\x9d is open.",
        b"Content-Type: text/plain; format=flowed\r\n\r\n\xe2\x80\x9cCaf\xc3\xa9\xe2\x80\x9d is \r\nopen.",
    ],
)
def test_body_is_decoded(read, content):
    assert read("a.eml", content).text.endswith("“Café” is open.")


def test_attachments_become_documents_with_ids_under_the_message(read, tmp_path):
    message = build_message()
    message.add_attachment("id,text\n1,Oda lit it.\n", subtype="csv", filename="../kilns.csv")
    message.add_attachment(b"\x89PNG", maintype="image", subtype="png", filename="logo.png")
    message.add_attachment(b"torn", maintype="application", subtype="epub+zip", filename="a.epub")
    message.add_attachment(build_message("Older", "The code was 1111."))
    result = read("a.eml", bytes(message))
    assert [(document.id.removeprefix(f"{tmp_path}/"), document.text[-11:]) for document in result.documents] == [
        ("a.eml", "de is 5182."),
        ("a.eml#attachment-1#1", "Oda lit it."),
        ("a.eml#attachment-4", "e was 1111."),
    ]
    assert result.documents[1].metadata["attachment"] == "kilns.csv"
    assert result.skipped == {"attachment of unknown format": 1, "unreadable attachment": 1}


def test_bad_message_does_not_stop_mailbox(read):
    too_deep = b"".join(b"Content-Type: multipart/mixed; boundary=b%d\n\n--b%d\n" % (n, n) for n in range(30))
    messages = [b"Subject: One\n\n>From here,\nFrom there.\n", too_deep, "Subject: Twö\n\nLit.\n".encode()]
    result = read("a.mbox.gz", gzip.compress(b"\n".join(SEPARATOR + message for message in messages)))
    assert [document.text for document in result.documents] == [
        "Subject: One.\n\nFrom here,\nFrom there.",
        "Subject: Twö.\n\nLit.",
    ]
    assert result.failures == ["a.mbox.gz, line 7: Nesting depth exceeds the limit of 20 levels."]


@pytest.mark.parametrize(
    "separator",
    [SEPARATOR, b"From - Mon Mar 02 09:30:00 +0000 2026\r\n", b"From ida at example.org  Mon Mar  2 09:30 2026\n"],
)
def test_body_line_with_time_and_year_does_not_start_message(read, separator):
    body = "From the quay at 10:30 in 2024\nFrom Monday, May 4 10:30 until 2027 it is closed."
    result = read("a.mbox", (separator + f"Subject: One\n\n{body}\n\n".encode()) * 2)
    assert [document.text for document in result.documents] == [f"Subject: One.\n\n{body}"] * 2


def test_inline_text_with_file_name_is_body(read):
    assert read("a.eml", 'Content-Disposition: inline; filename="msg"\n\nOda lit it.').text == "Oda lit it."
