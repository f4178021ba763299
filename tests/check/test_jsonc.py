import json

import pytest
from crewai.project.json_loader import parse_jsonc
from hypothesis import given, settings
from hypothesis import strategies as st

from sandpen.checker.files import CheckError
from sandpen.checker.jsonc import parse

seeded = settings(derandomize=True, max_examples=300, deadline=None, database=None)
TEXT = st.text('/*",]}\\\n aé\U0001f600', max_size=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXT, inner, max_size=4),
    max_leaves=12,
)
GAPS = ["", " ", "\n", "\t", '// "] /*\n', "/**/", '/* ,\n" // */']
PIECES = [*'{}[],:"\\\n', '"a"', "1", "-", "null", "//", "/*", "*/", "\0", "9" * 5000]


def written(value, random):
    def gap():
        return random.choice(GAPS)

    if isinstance(value, dict):
        items = [f"{written(k, random)}:{written(v, random)}" for k, v in value.items()]
    elif isinstance(value, list):
        items = [written(each, random) for each in value]
    else:
        return gap() + json.dumps(value, ensure_ascii=random.random() < 0.5) + gap()
    start, end = "{}" if isinstance(value, dict) else "[]"
    comma = random.choice(["", ","]) if items else ""
    return f"{gap()}{start}{','.join(items)}{comma}{gap()}{end}{gap()}"


@seeded
@given(VALUES, st.randoms(use_true_random=False))
def test_comments_and_trailing_commas_change_nothing_here_or_in_crewai(value, random):
    text = written(value, random)
    assert parse(text, "f") == value == parse_jsonc(text)
    assert parse(f"[{text},{{}}]", "f")[1].location.line == text.count("\n") + 1


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_any_text_is_read_as_crewai_reads_it_or_refused_with_a_line(text):
    try:
        value = parse(text, "f")
    except CheckError as error:
        assert 1 <= int(str(error).split(":")[1]) <= text.count("\n") + 1
        with pytest.raises(ValueError):
            json.loads(text)
    else:
        assert value == parse_jsonc(text)
