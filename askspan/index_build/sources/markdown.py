"""Markdown parser: CommonMark with tables, strikethrough, footnotes, definition lists and front matter."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import yaml
from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, html_block
from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from mdit_py_plugins.deflist import deflist_plugin
from mdit_py_plugins.footnote import footnote_plugin

from askspan.index_build.sources import html, limits
from askspan.index_build.sources.file import SourceFile
from askspan.index_build.sources.results import ParseResult

MAX_NESTING_DEPTH = 100
_FRONT_MATTER = re.compile(r"\s*--- *\n(.{0,10000}?)\n--- *(?:\n|$)", re.DOTALL)
_TAG = re.compile(r"<(/?)([A-Za-z][\w-]*)")
_BRACKET = re.compile(r"[\[\]]")
_INLINE_VOID_TAGS = {"br", "img", "wbr", "hr"}
# Elements whose content is not rendered as text, so that an unclosed one would hide the rest of the file.
_OPAQUE_TAGS = ("script", "style", "template", "textarea", "title", "select", "iframe", "noscript", "nav", "dialog")
_OPAQUE_TAG = re.compile(rf"<(?=({'|'.join(_OPAQUE_TAGS)}|pre)[\s>])", re.IGNORECASE)
_TAG_IN_PROSE = re.compile(r"<\w+>[,.]? +\w+ \w+")


def parse_file(file: SourceFile) -> Iterator[ParseResult]:
    """Yield the rendered text as one document."""
    parsed = parse_text(file.read_text())
    yield file.make_block_record(parsed.blocks, parsed.title, parsed.metadata)


def parse_text(text: str) -> html.ParsedMarkup:
    """Parse Markdown. Front matter supplies the title and metadata."""
    metadata, body = _split_front_matter(text.replace("\r\n", "\n").removeprefix("\ufeff"))
    limits.check_element_count(4 * sum(map(body.count, "*_`[<|\n")))  # Each marker yields several tokens.
    end_tag_offsets = {match[2].lower(): match.start() for match in _TAG.finditer(body) if match[1]}
    environment: dict[str, Any] = {"end_tag_offsets": end_tag_offsets}
    tokens = _PARSER.parse(body, environment)
    if uncited := [key[1:] for key, index in environment.get("footnotes", {}).get("refs", {}).items() if index < 0]:
        # The plugin drops a footnote that nothing cites, so cite it at the end.
        environment = {"end_tag_offsets": end_tag_offsets}
        tokens = _PARSER.parse(body + "".join(f"\n\n[^{label}]" for label in uncited), environment)
    for token in tokens:
        limits.check_depth(token.level + 1, MAX_NESTING_DEPTH)
        if token.type == "html_block":
            token.content = _escape_unclosed_tags(token.content, end_tag_offsets)
        elif token.children:
            _escape_literal_tags(token.children)
    parsed = html.parse_text(_PARSER.renderer.render(tokens, _PARSER.options, environment))
    title = metadata.pop("title", "")
    return html.ParsedMarkup(
        parsed.blocks, (title if isinstance(title, str) else ", ".join(title)) or parsed.title, metadata
    )


def _parse_html_block(state: StateBlock, start_line: int, end_line: int, silent: bool) -> bool:
    """Apply the CommonMark rule, unless the line is a sentence that starts with a tag name, or the tag is unclosed."""
    start, end = state.bMarks[start_line] + state.tShift[start_line], state.eMarks[start_line]
    if match := _OPAQUE_TAG.match(state.src, start):
        is_prose = _TAG_IN_PROSE.match(line := state.src[start:end]) and "</" not in line and "=" not in line
        if is_prose or state.env["end_tag_offsets"].get(match[1].lower(), -1) < start:
            return False
    return html_block(state, start_line, end_line, silent)


def _check_bracket_depth(state: StateCore) -> None:
    """Limit the open brackets in each paragraph, before the inline parser searches for a link label from each one."""
    for token in state.tokens:
        if token.type == "inline" and token.content.count("[") > limits.MAX_NESTING_DEPTH:
            depth = 0
            for match in _BRACKET.finditer(token.content):
                limits.check_depth(depth := depth + 1 if match[0] == "[" else max(0, depth - 1))


def _escape_unclosed_tags(content: str, end_tag_offsets: dict[str, int]) -> str:
    return _OPAQUE_TAG.sub(lambda match: "<" if match[1].lower() in end_tag_offsets else "&lt;", content)


def _escape_literal_tags(tokens: Sequence[Token]) -> None:
    """Turn inline tags into text unless they are paired or void: `List<Invoice>` and `the <script> tag` are prose."""
    unpaired: defaultdict[str, list[Token]] = defaultdict(list)
    for token in tokens:
        if token.type != "html_inline" or not (match := _TAG.match(token.content)):
            continue
        name = match[2].lower()
        if name in _INLINE_VOID_TAGS or token.content.endswith("/>"):
            continue
        token.type = "text"
        if not match[1]:
            unpaired[name].append(token)
        elif unpaired[name] and name not in _OPAQUE_TAGS:
            token.type = unpaired[name].pop().type = "html_inline"


def _split_front_matter(text: str) -> tuple[dict[str, Any], str]:
    """Return the front matter and the body. A leading block that is not a YAML mapping stays in the body."""
    if not (match := _FRONT_MATTER.match(text)):
        return {}, text
    try:
        fields = yaml.load(match[1], yaml.BaseLoader)  # BaseLoader constructs only strings, lists and dicts.
    except yaml.YAMLError, RecursionError:
        return {}, text
    if not isinstance(fields, dict):
        return {}, text
    return {key: value for key, value in fields.items() if _is_flat(value)}, text[match.end() :]


def _is_flat(value: Any) -> bool:
    return isinstance(value, str) or (isinstance(value, list) and all(isinstance(element, str) for element in value))


_PARSER = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING_DEPTH + 2}).enable(["table", "strikethrough"])
_PARSER.use(footnote_plugin).use(deflist_plugin)
_PARSER.core.ruler.before("inline", "bracket_depth", _check_bracket_depth)
_PARSER.block.ruler.at("html_block", _parse_html_block, {"alt": ["paragraph", "reference", "blockquote"]})
