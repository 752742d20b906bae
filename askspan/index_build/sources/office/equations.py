"""Render equations (Office Math and MathML) as linear text, such as "3/4" or "(a+b)/√(c)"."""

import re
from itertools import pairwise
from xml.etree.ElementTree import Element

from askspan.index_build.sources.plain_text import to_superscript

_OPERAND = re.compile(r".|[^\W_]*|[\d.,]+|√?\([^()]*\)")
_OPEN_SCRIPT = re.compile(r"[_^]\w+$")
_FRACTION_TAGS = ("f", "mfrac")
# MathML names its arguments by position. These are the Office Math names of the same arguments.
_MATHML_ARGUMENTS = {
    "mfrac": ("num", "den"),
    "mroot": ("e", "deg"),
    **dict.fromkeys(("msub", "munder"), ("e", "sub")),
    **dict.fromkeys(("msup", "mover"), ("e", "sup")),
    **dict.fromkeys(("msubsup", "munderover"), ("e", "sub", "sup")),
}
_SEPARATORS = {"m": "; ", "eqArr": "; ", "oMathPara": "; ", "mtable": "; ", "mr": ", ", "mtr": ", ", "func": " "}


def render_equation(element: Element) -> str:
    """Return the linear form of `element`. A fraction after a digit is spaced, so that 1½ does not become "11/2"."""
    tag = element.tag
    if tag in ("t", "mi", "mn", "mo", "mtext"):
        return element.text or ""
    if tag in ("del", "moveFrom", "annotation") or element.find("rPr/strike") is not None:
        return ""
    children = [child for child in element if not child.tag.endswith("Pr")]
    texts = [render_equation(child) for child in children]
    arguments = dict(zip(_MATHML_ARGUMENTS.get(tag) or [child.tag for child in children], texts, strict=False))
    base = arguments.get("e", "")
    match tag:
        case "f" | "mfrac":
            separator = " choose " if _get_option(element, "type", "") == "noBar" else "/"
            return group_operand(arguments.get("num", "")) + separator + group_operand(arguments.get("den", ""))
        case "rad" | "mroot":
            return f"{to_superscript(arguments.get('deg', ''))}√({base})"
        case "msqrt":
            return f"√({''.join(texts)})"
        case "nary":
            return f"{_get_option(element, 'chr', '∫')}{_render_scripts(arguments, is_limit=True)} {base}"
        case "sPre":
            return _render_scripts(arguments) + base
        case "limLow" | "limUpp":
            return base + _render_scripts({"sub" if tag == "limLow" else "sup": arguments.get("lim", "")})
        case "acc":
            return base + _get_option(element, "chr", "\u0302")
        case "d":
            content = _get_option(element, "sepChr", "|")[:1].join(texts)
            return _get_option(element, "begChr", "(") + content + _get_option(element, "endChr", ")")
        case _ if tag in _SEPARATORS:
            return _SEPARATORS[tag].join(texts)
        case _ if "sub" in arguments or "sup" in arguments:
            return base + _render_scripts(arguments)
    for index, (left, right) in enumerate(pairwise(texts)):
        # A space ends a fraction or a script, which would otherwise merge with its neighbor.
        is_fraction = children[index].tag in _FRACTION_TAGS or children[index + 1].tag in _FRACTION_TAGS
        if (is_fraction or _OPEN_SCRIPT.search(left[-20:])) and left[-1:].isalnum() and right[:1].isalnum():
            texts[index] += " "
    return "".join(texts)


def _render_scripts(arguments: dict[str, str], *, is_limit: bool = False) -> str:
    """Render a subscript and a superscript. A numeric subscript is attached as it is typed: "H2O"."""
    subscript, superscript = arguments.get("sub", ""), arguments.get("sup", "")
    if subscript and (is_limit or not subscript.isdecimal()):
        subscript = f"_{group_operand(subscript)}"
    is_integer = superscript.lstrip("+-−").isdecimal()
    return subscript + (to_superscript(superscript) if is_integer else superscript and f"^{group_operand(superscript)}")


def group_operand(text: str) -> str:
    """Return `text` in parentheses, unless it is a single operand."""
    return text if _OPERAND.fullmatch(text) else f"({text})"


def _get_option(element: Element, name: str, default: str) -> str:
    option = element.find(f"{element.tag}Pr/{name}")
    return default if option is None else option.get("val", default)
