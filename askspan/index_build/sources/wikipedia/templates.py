"""Template rendering. Dumps contain unexpanded templates, so those that carry facts are rendered here."""

import re
from collections.abc import Callable
from functools import lru_cache

from askspan.index_build.sources.plain_text import to_superscript
from askspan.index_build.sources.wikipedia import template_renderers as renderers
from askspan.index_build.sources.wikipedia.inline_markup import format_single_line
from askspan.index_build.sources.wikipedia.template_renderers import TemplateCall

type Renderer = Callable[[TemplateCall], str]

_SYMBOLS = {
    **dict.fromkeys(("ndash", "en dash", "--"), "–"),
    **dict.fromkeys(("mdash", "mdashb", "em dash"), "—"),
    **dict.fromkeys(("snd", "spnd", "sndash", "spaced ndash", "spaced en dash"), " – "),
    **dict.fromkeys(("nbsp", "space", "spaces", "thinsp", "sp"), " "),
    **dict.fromkeys(("·", "•", "dot", "middot", "bull"), ", "),
    **dict.fromkeys(("break", "br"), "<br>"),
    "'": "&#39;",
    "'s": "&#39;s",
    "' \"": '&#39;"',
    "=": "&#61;",
    "!": "&#124;",
    "pi": "π",
    "eqm": "⇌",
}
_IGNORED_TEMPLATE = re.compile(
    r"(cite|vcite|citation|sfn|harv|efn|refn|ref\b|refbegin|reflist|note|ipa|respell|pron|audio|listen|flag ?icon|#"
    r"|anchor|use |pp\b|toc|portal|commons|wik|sister|nav|s-|main|see |further|details|about|redirect|other |hatnote"
    r"|distinguish|short desc|defaultsort|displaytitle|legend|colou?r|location map|map|image|clade|chart|bar |graph"
    r"|external|library|webarchive|wayback|dead link|in lang|inflation|div col|col-|geographic location|multiple"
    r"|authority|campaignbox|css |photo|gallery|family|ahnen|tree |hidden end|clarify|dubious|failed|better s|strike).*"
    r"|.*(stub|sidebar|image|icon|needed|inline|-fn)|rp?|cn|fact|for|who|when|which|by whom|[a-z]mbox|clear|-"
)
_HIDDEN_FIELD = re.compile(
    r"image|img|logo|photo|picture|signature|caption|\bmap|\w(style|class|color)\b|width|upright|\balt\b|\bsize\b|px"
    r"|pushpin|\bembed|\bchild|\bflag|\bseal|\bicon|footnote|\bref\b|align|collapse|\blink\b|\bfloat|\bborder\b"
)
# A field such as "width m" or "campus size" matches _HIDDEN_FIELD, but is kept if its value is a measurement.
_MEASUREMENT = re.compile(r"\d ?(?!px|em\b|%)[a-z]{1,10}\b")
_HIDDEN_VALUE = re.compile(r"\.(jpe?g|png|svg|gif|og[gav]|tiff?|webm)\b|&#124;|\w&#61;|^#[0-9a-f]{3,6}$", re.I)
_STYLE = re.compile(r"[a-z-]+:\S+|[\d.x]+(px|em)|#\w+")
_WORD_BREAK = re.compile(r"_|(?<=[a-z\d])(?=[A-Z])")
_COUNTRY = re.compile("[A-Z]{3}|UK|US")
_INFOBOX_MARKER = "<section>"  # Marks a rendered infobox; `strip_markup` removes it.
_MIN_INFOBOX_FIELDS = 5
_MAX_UNKNOWN_ARGS = 4


def render_template(content: str, title: str, *, is_standalone: bool) -> str:
    """Render `{{content}}`, whose nested markup is already expanded. `is_standalone`: it is alone on its line."""
    head, _, arguments = content.partition("|")
    name, colon, first_argument = head.partition(":")
    name = " ".join(name.replace("_", " ").lower().split())
    if name in _SYMBOLS:
        return _SYMBOLS[name]
    if name in ("pagename", "pagenamebase"):
        return title
    if _COUNTRY.fullmatch(content):
        return content
    if (renderer := _find_renderer(name)) is None:
        return ""
    call = _parse_call(name, f"{first_argument}|{arguments}" if colon else arguments)
    if renderer is not _render_unknown:
        return renderer(call)
    if len(call.kwargs) >= _MIN_INFOBOX_FIELDS and "\n" in content:  # An infobox with an unknown or localized name.
        return _render_infobox(call)
    return "" if is_standalone else _render_unknown(call)


def _parse_call(name: str, arguments: str) -> TemplateCall:
    args, kwargs = [], {}
    for argument in arguments.split("|"):
        key, equals, value = argument.partition("=")
        if not equals or "<" in key:
            args.append(argument.strip())
        elif (key := key.strip()).isdecimal() and len(key) < 3:
            args.append(value.strip())
        else:
            kwargs[key] = value.strip()
    return TemplateCall(name, list(filter(None, args)), kwargs)


def _render_infobox(call: TemplateCall) -> str:
    lines = []
    for key, value in call.kwargs.items():
        if value.startswith(_INFOBOX_MARKER):  # A nested infobox.
            lines.append(value.removeprefix(_INFOBOX_MARKER))
        elif value and (value := format_single_line(value)) and not _HIDDEN_VALUE.search(value):
            label = _WORD_BREAK.sub(" ", key)
            if not _HIDDEN_FIELD.search(label.lower()) or (_MEASUREMENT.search(value) and len(value) < 60):
                lines.append(f"\n: {label}: {value}")
    return f"\n\n{_INFOBOX_MARKER}{''.join(lines)}\n\n"


def _render_unknown(call: TemplateCall) -> str:
    """Render an unknown inline template as its arguments, since it usually wraps a word or a number."""
    args = [value for value in call.args[:_MAX_UNKNOWN_ARGS] if not _STYLE.fullmatch(value)]
    has_number = any(character.isdigit() for value in args for character in value)
    return " ".join(args if has_number else args[:1])


def _render_quotation(call: TemplateCall) -> str:
    text = call.kwargs.get("text") or call.kwargs.get("quote") or call.get_arg(0)
    author = call.kwargs.get("author") or call.kwargs.get("sign") or call.get_arg(1)
    return f"\n\n{text} – {author}\n\n" if author else f"\n\n{text}\n\n"


def _render_list(call: TemplateCall) -> str:
    return "".join(f"\n{value}" if value[0] in "*#:;" else f"\n* {value}" for value in call.args) + "\n"


def _render_with_name(call: TemplateCall) -> str:
    """Render a template that displays its own name: {{US$|500}}, {{USS|Hornet|CV-12}} or {{ISBN|...}}."""
    return f"{call.name.upper()}{' ' * call.name.isalpha()}{call.get_arg(0)}"


_RENDERERS: dict[str, Renderer] = {
    r".*infobox.*|(automatic )?taxobox|(sub)?speciesbox|chembox.*|drugbox|geobox": _render_infobox,
    r"(birth|death|start|end|film|release)[ -](date|year).*|dts|date table sorting|bda|dda|dob"
    r"|date": renderers.render_date,
    r"as ?of": renderers.render_as_of,
    r"convert|cvt": renderers.render_convert,
    r"height": renderers.render_height,
    r"val": renderers.render_quantity,
    r"s?frac|fraction": renderers.render_fraction,
    r"coord": renderers.render_coordinates,
    r"marriage": renderers.render_marriage,
    r"historical populations?|us ?census ?pop(ulation)?": renderers.render_census,
    r"e|x10\^": lambda call: f"×10{to_superscript(call.get_arg(0))}",
    r"sup": lambda call: to_superscript(call.get_arg(0)),
    r"circa|c\.|ca": lambda call: f"c. {' – '.join(call.args)}".strip(),
    r"oldstyledate": lambda call: f"{call.get_arg(0)} {call.get_arg(1)}",
    r"chem2?|linktext": lambda call: "".join(call.args),
    r"(us|a|ca?|nz|hk)?\$|[€£¥]|usd|eur|gbp|inr|cad|aud|jpy|cny|uss|hms|ss|rms|isbn": _render_with_name,
    r"(block|c|b|r)?quot(e|ation)( box)?|poem ?quote": _render_quotation,
    r"(plain|flat|unbulleted|bulleted|ordered|collapsible) ?list|ubl|v?unblist|columns-list": _render_list,
    r"hlist": lambda call: ", ".join(call.args),
    r"sortname": lambda call: " ".join(call.args[:2]),
    r"nihongo.*": lambda call: call.get_arg(0) + f" ({', '.join(call.args[1:])})",
    r"lang|rtl-lang|transl(it(eration)?)?|script|resize|sort|font|colou?r|longitem|native name|center": lambda call: (
        call.kwargs.get("text") or call.get_arg(-1)
    ),
    r"bartable": lambda call: call.get_arg(0) + "%" * (call.get_arg(1) == "%"),
    r"langx": lambda call: call.get_arg(1),
    r"formatnum|no(wrap|br|bold|italic)|small(er)?|big|nts|flag(country|u)?|ill|interlanguage link.*|abbr|tooltip"
    r"|lang-.*|url|math|mvar": lambda call: call.get_arg(0),
    r"yes|no|won|nom": lambda call: call.get_arg(0) or {"nom": "Nominated"}.get(call.name, call.name.title()),
    r"episode list.*|track ?listing": _render_infobox,
}


@lru_cache(maxsize=20_000)
def _find_renderer(name: str) -> Renderer | None:
    matches = (renderer for pattern, renderer in _RENDERERS.items() if re.fullmatch(pattern, name))
    return next(matches, None if _IGNORED_TEMPLATE.fullmatch(name) else _render_unknown)
