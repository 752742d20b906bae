"""Passages composed from model-written statements and table schemas, in the style of office files and manuals.

A line of statements.txt is `statement | question | ... | !near miss`. Brackets mark the answer, or each list item. No
statement under the same `# title` answers a near miss.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from random import Random

from askspan.verification.sentence_context import CharSpan
from fitting.reader_adapter.examples import LabelledPassage

_DIRECTORY = Path(__file__).parent
_NO_FILTER = (0.0,)


def iter_statement_passages(rng: Random) -> Iterator[LabelledPassage]:
    """Yield each question once, in a passage of neighbouring statements. Some passages lack the answer."""
    for block in (_DIRECTORY / "statements.txt").read_text(encoding="utf-8").split("# ")[1:]:
        title, *lines = block.splitlines()
        rows = [line.replace("\\n", "\n").split(" | ") for line in lines]
        for statement, *questions in rows:
            for question in questions:
                others = rng.sample([row[0] for row in rows if row[0] != statement], rng.choice((0, 1, 1, 2, 3)))
                others = [re.sub(r"[][]", "", other) for other in others]
                if question.startswith("!"):
                    yield _compose_passage(question[1:], title, [*others, re.sub(r"[][]", "", statement)], rng)
                elif others and rng.random() < 0.1:
                    yield _compose_passage(question, title, others, rng)
                else:
                    yield _compose_passage(question, title, [*others, statement], rng)


def iter_table_passages(rng: Random) -> Iterator[LabelledPassage]:
    """Yield questions about a cell, a missing column or a missing row, without end."""
    schemas = json.loads((_DIRECTORY / "tables.json").read_bytes())
    while schema := rng.choice(schemas):
        missing_name, *names = rng.sample(schema["names"], rng.randint(2, 4))
        missing_column, *columns = rng.sample(list(schema["columns"]), rng.randint(2, 4))
        name, column = rng.choices(
            [(rng.choice(names), rng.choice(columns)), (rng.choice(names), missing_column), (missing_name, columns[0])],
            [6, 3, 1],
        )[0]
        rows = []
        for row_name in names:
            cells = [f"{schema['key']}: {row_name}"]
            for header in columns:
                value = schema["columns"][header][0].format(n=rng.randint(10, 400), d=rng.randint(2, 9))
                cells.append(f"{header}: [{value}]" if (row_name, header) == (name, column) else f"{header}: {value}")
            rows.append("; ".join(cells) + ".")
        question = rng.choice(schema["columns"][column][1:]).format(name)
        text, answers = _remove_brackets("\n".join(rows))
        yield LabelledPassage(question, rng.choice((schema["title"], "")), text, answers, filter_ratios=_NO_FILTER)


def _compose_passage(question: str, title: str, statements: list[str], rng: Random) -> LabelledPassage:
    rng.shuffle(statements)
    if "\n" in statements[0]:  # In an FAQ with headings, each entry is a section.
        if len(statements) == 1:
            title = f"{title} > {statements[0].partition('\n')[0]}"
        body = "\n\n".join(statements)
    else:
        heading = f"{title.rpartition(' > ')[2]}\n\n" if rng.random() < 0.4 else ""
        body = heading + rng.choice((" ", " ", "\n\n")).join(statements)
    text, answers = _remove_brackets(body)
    return LabelledPassage(question, title if rng.random() < 0.85 else "", text, answers, filter_ratios=_NO_FILTER)


def _remove_brackets(marked: str) -> tuple[str, list[CharSpan]]:
    text, spans = "", []
    for index, part in enumerate(re.split(r"[][]", marked)):
        if index % 2:
            spans.append((len(text), len(text) + len(part)))
        text += part
    return text, spans
