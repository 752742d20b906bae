"""Read the text formats that a Word document can embed: HTML, MHTML, RTF and plain text."""

import email
import email.policy

from askspan.index_build.sources import html, limits
from askspan.index_build.sources.blocks import Block
from askspan.index_build.sources.decoding import decode_bytes
from askspan.index_build.sources.office import rtf


def read_embedded_text(name: str, data: bytes) -> list[Block]:
    """Return the blocks of the part `name`. Generators often give it a meaningless suffix, so the content decides."""
    if data.startswith(rtf.SIGNATURE):
        return rtf.parse_document(data)[1]
    limits.check_size(len(data), "An embedded document")
    encoding = None
    if b"mime-version:" in data[:1024].lower():
        body = email.message_from_bytes(data, policy=email.policy.default).get_body(("html", "plain"))
        if body is not None and isinstance(payload := body.get_payload(decode=True), bytes):
            data, encoding = payload, body.get_content_charset()
    text = decode_bytes(data, encoding or html.find_declared_encoding(data))
    if name.lower().endswith((".htm", ".html", ".xhtml")) or text.lstrip().startswith("<"):
        return html.parse_text(text).blocks
    return [Block("paragraph", line) for line in text.splitlines()]
