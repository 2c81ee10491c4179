"""What a jq program gets and gives. It needs no server: the matrix runs it with libjq 1.7 too."""

import gzip
import json
from pathlib import Path
from typing import Any

import pytest

from support.runner import Runner, dotted

LARGE = 2**53 + 1
WHOLE = [LARGE, LARGE - 1, LARGE + 1, -LARGE, 10**17, 2**63 - 1, 2**64 + 1, 10**40 + 1, 2**53 - 1]


def preview(bulkhop: Runner, program: str | None, *bodies: Any, flags: tuple[str | Path, ...] = (),
            **settings: Any) -> list[dict[str, Any]]:
    """A fraction comes back as its text."""
    text = "\n".join(body if isinstance(body, str) else json.dumps(body) for body in bodies)
    process = bulkhop.run("preview", "--index", "things", *flags, stdin=text,
                          settings={"mapping.jq": program, **dotted(settings)})
    return [json.loads(line, parse_float=str) for line in process.stdout.splitlines()]


def result(bulkhop: Runner, expression: str, body: Any, **options: Any) -> Any:
    (line,) = preview(bulkhop, f"{{id: 1, result: ({expression})}}", body, **options)
    assert line["op"] == "index", line
    return line["document"]["result"]


def outline(lines: list[dict[str, Any]]) -> list[tuple[str, str | None]]:
    return [(line["op"], line.get("id", line.get("reason"))) for line in lines]


def test_each_value_is_a_message_and_none_skips(bulkhop):
    rules = '({ when = "{/gone}"; op = "delete"; })'
    lines = preview(bulkhop, ".rows[]", {"rows": [{"id": 1}, {"id": 2, "gone": 1}]}, {"rows": []},
                    {"rows": [{"id": 3}, {}]}, {"rows": [[{"id": 4}]]}, {}, mapping__rules=rules)
    assert outline(lines) == [("index", "1"), ("delete", "2"), ("skip", None),
                              ("park", "invalid_id"), ("park", "invalid_document"), ("park", "jq")]
    assert lines[3]["why"].startswith("jq's value 2: ") and "| .[]" in lines[4]["why"]
    assert "Cannot iterate over null" in lines[5]["why"]


def test_the_rest_of_the_message_is_values(bulkhop):
    text = '") | halt_error # \\(1)'
    flags = ("--header", f"a={text}", "--routing-key", text, "--property", "type=saved")
    assert result(bulkhop, "[$headers, $routing_key, $properties.type]", {}, flags=flags) == [
        {"a": text}, text, "saved"]


def test_any_text_passes_unchanged(bulkhop):
    body = {"id": 1, "": [{}, [], [[]], None, True, False], "\0é\"": "\0\n\x7f\\\U0001f600" * 40}
    assert preview(bulkhop, ".", body)[0]["document"] == body


@pytest.mark.parametrize("format, body", [
    ("array", '[{"id":1},{"id":2,"no":1},{"id":3}]'),
    ("lines", '{"id":1}\n{"id":2,"no":1}\n\n{"id":3}'),
    ("bulk", '{"index":{"_id":1}}\n{}\n{"index":{"_id":2}}\n{"no":1}\n'
             '{"update":{"_id":3}}\n{"doc":{}}\n'),
])
def test_it_gets_each_message_of_a_format(bulkhop, format, body):
    lines = preview(bulkhop, "select(.no | not) | .a = 1", body, flags=("--whole",),
                    mapping__format=format)
    assert [(line["id"], line["document"]["a"]) for line in lines] == [("1", 1), ("3", 1)]


@pytest.mark.parametrize("ending, words", [
    ("error", "jq says"), pytest.param("until(false; .)", "not ended", marks=pytest.mark.soak)])
def test_of_many_elements_the_one_that_fails_is_named(bulkhop, ending, words):
    many = [{"id": id} for id in range(150)]
    lines = preview(bulkhop, f"if .id == 100 then {ending} else .a = .id end", many, many[:100],
                    flags=("--lines",), mapping__format="array")
    assert lines[0]["why"].startswith("element 101: ") and words in lines[0]["why"]
    assert [line["document"] for line in lines[1:]] == [{"id": at, "a": at} for at in range(100)]


@pytest.mark.soak
def test_elements_share_the_time_of_their_message(bulkhop):
    (line,) = preview(bulkhop, "{id: ([range(2000)] | add)}", [0] * 50_000, flags=("--lines",),
                      mapping__format="array")
    assert "not ended after 2 s" in line["why"]


def test_what_is_not_json_goes_past_it(bulkhop):
    rules = '({ when = "{body}"; is = ["ping"]; op = "skip"; })'
    lines = preview(bulkhop, "{id: 1}", "ping", '{"id":1,"id":2}', "nan", "[" * 101 + "]" * 101,
                    flags=("--lines",), mapping__rules=rules)
    assert outline(lines) == [("skip", None), *[("park", "invalid_json")] * 2, ("park", "too_deep")]


def test_numbers_that_are_only_moved_stay_as_written(bulkhop):
    fractions = ["1.0", "10.50", "1e17", "1E400", "0.1234567890123456789012"]
    body = f'{{"a": {WHOLE}, "b": [{",".join(fractions)}]}}'
    assert result(bulkhop, "[.a[], .b[]] | map({n: .}.n)", body) == WHOLE + fractions


def test_whole_numbers_keep_their_digits_in_text_and_their_order(bulkhop):
    digits = [str(number) for number in WHOLE]
    cases = {
        "map(tostring)": digits, 'map("\\(.)")': digits, "map(@text)": digits, "map(@uri)": digits,
        "map(tojson)": digits, 'join(" ")': " ".join(digits), "@tsv": "\t".join(digits),
        "tojson": f"[{','.join(digits)}]", "tojson | fromjson": WHOLE,
        'map(tostring | sub("(?<d>[0-9])"; "00" + .d) | tonumber)': WHOLE,
        "map(tostring | tonumber)": WHOLE, "INDEX(.)": dict(zip(digits, WHOLE)),
        "unique": sorted(WHOLE), ".[0] == .[1]": False, ".[0] == (.[0] | tojson | fromjson)": True,
    }
    expression = ", ".join(f"({case})" for case in cases)
    assert dict(zip(cases, result(bulkhop, f".a | [{expression}]", {"a": WHOLE}))) == cases


def test_whole_numbers_in_data_headers_and_inner_json(bulkhop, tmp_path):
    (tmp_path / "data").write_text(json.dumps([{"n": number} for number in WHOLE]))
    envelope = {"headers": {"n": LARGE + 2}, "body": {"n": LARGE, "inner": json.dumps(WHOLE)}}
    lines = preview(bulkhop, ".n as $n | {id: $headers.n, inner: .inner | fromjson, all: $data,"
                    "same: $data | map(select(.n == $n))}", envelope, envelope,
                    flags=("--envelope",), mapping__jq_data=tmp_path / "data")
    assert [line["document"] for line in lines] == 2 * [{
        "id": LARGE + 2, "inner": WHOLE, "all": [{"n": n} for n in WHOLE], "same": [{"n": LARGE}]}]


def test_whole_numbers_may_lie_between_close_ones_in_data(bulkhop, tmp_path):
    near = [10**18 + step for step in range(300)]
    (tmp_path / "data").write_text(json.dumps(near[50::100]))
    assert result(bulkhop, "[.a - $data, (.a + $data | unique)]", {"a": near[::-1]},
                  mapping__jq_data=tmp_path / "data") == [
        [number for number in near[::-1] if number % 100 != 50], near]


def test_whole_numbers_in_the_program(bulkhop):
    expression = (f'[{LARGE}, # "(\n {10**17}, "{LARGE} \\"#\\(({LARGE}), "") {LARGE}",\r\n'
                  f".a{LARGE}, (.all | map(. == {LARGE}))]")
    assert result(bulkhop, expression, {"all": [LARGE - 1, LARGE, LARGE + 1]}) == [
        LARGE, 10**17, f'{LARGE} "#{LARGE} {LARGE}', f'{LARGE} "# {LARGE}', None,
        [False, True, False]]


def test_a_number_whose_digits_are_lost_parks(bulkhop):
    cases = [".n + 1", ".n * 1", ".n % 10", ".n - 9007199254740000", ".n + 1 | tostring",
             '"\\(.n | floor)"', "[.n + 1] | @csv", "3 * 3002399751580331", "infinite",
             ".n + -.m", ".n + -5", "-5 + .n", "[.n, -.m] | add", ".n += -5 | .n", ".n / 1e6",
             "1e6 / .n", ".n /= 10 | .n", ".n * 0.001", ".n + 1 == .m", "fmod(.n; 10)",
             "fdim(.m; .n)", "ldexp(.n; -1)", "fma(1; -5; .n)", ".n | sqrt", ".n | sin",
             ".case * 3002399751580331 / 100"]
    program = " ".join(f"elif .case == {at} then {case}" for at, case in enumerate(cases))
    lines = preview(bulkhop, f"{{id: (if false then 0 {program} else 0 end)}}",
                    *({"case": at, "n": LARGE, "m": LARGE + 2} for at in range(len(cases))))
    assert outline(lines) == [("park", "jq")] * len(cases)
    assert all("2^53" in line["why"] for line in lines)


def test_other_numbers_are_computed_as_usual(bulkhop):
    expression = '[.a + 1, .a - 8, .a % 4, .a / 2, .b * 2, 0.5, nan, ("007" | tonumber), "\\(.b)"]'
    assert result(bulkhop, expression, {"a": 7, "b": 2.5}) == [
        8, -1, 3, "3.5", 5, "0.5", None, 7, "2.5"]


def test_what_refuses_large_numbers_takes_all_else(bulkhop):
    cases = {
        "[(.a, 1) + (10, 20)]": [17, 11, 27, 21], "[.n] + [null + .a]": [LARGE, 7],
        "{n} * {a}": {"n": LARGE, "a": 7}, '"a,b" / ("," * (.a - 6))': ["a", "b"],
        "[{a, b: 1}, [], [[.n], [1]] | add]": [8, None, [LARGE, 1]], ".a + 2 | sqrt": 3,
        "[pow(.a; 2), fmod(.a; 4), fma(.a; 2; 1)]": [49, 3, 15], ".n > -infinite": True,
        "[null + .n, .n + null, (.none += .n).none, ([null, .n] | add)]": [LARGE] * 4,
        ".n | tostring | .[:-6] | tonumber": LARGE // 10**6,
        "reduce range(100000) as $i ([]; . + [$i]) | length": 100_000,
    }
    expression = ", ".join(f"({case})" for case in cases)
    assert dict(zip(cases, result(bulkhop, f"[{expression}]", {"a": 7, "n": LARGE}))) == cases


def test_local_time_follows_tz(bulkhop):
    process = bulkhop.run("preview", "--index", "a", stdin="{}", env={"TZ": "JST-9"},
                          settings={"mapping.jq": '{id: 0 | strflocaltime("%H")}'})
    assert json.loads(process.stdout)["id"] == "09"


def test_it_reaches_nothing_outside(bulkhop, tmp_path):
    (tmp_path / ".jq").write_text("not a program")
    program = ("{id: 1, a: [$ENV, env, [inputs], (try input catch 0), (.a | debug | stderr)]},\n"
               "{id: $__loc__.line}, halt, {id: 3}")
    process = bulkhop.run("preview", "--index", "a", stdin='{"a":"Jane"}',
                          env={"HOME": str(tmp_path)}, settings={"mapping.jq": program})
    assert [json.loads(line)["document"] for line in process.stdout.splitlines()] == [
        {"id": 1, "a": [{}, {}, [], 0, "Jane"]}, {"id": 2}]
    assert process.stderr == ""


@pytest.mark.parametrize("ending", ["error", "halt_error", "halt_error(0)"])
def test_an_error_parks_all_of_its_message_and_no_other(bulkhop, ending):
    bodies = [{"why": "no"}, {"why": {"n": LARGE}}, {"why": None}, {}]
    lines = preview(bulkhop, f'{{id: 1}}, (select(has("why")) | .why | {ending})', *bodies)
    assert [line.get("why") for line in lines] == [
        "jq says: no", f'jq says: {{"n":{LARGE}}}', "jq says: null", None]


@pytest.mark.soak(but=["?", "catch"])
@pytest.mark.parametrize("first", [
    "tonumber?", "try tonumber catch 0", "try tonumber", '(tonumber)? // 0', 'ltrimstr("a") ?',
    "if . then tonumber else 0 end?", "try (try tonumber catch 1) catch 2", "(tonumber? | -.)?",
], ids=["?", "catch", "try", "else", "call", "if", "nested", "inner"])
def test_a_try_does_not_hide_a_later_error(bulkhop, first):
    lines = preview(bulkhop, f'.a = (.a | {first}) | .b += 1', {"id": 1, "a": "1", "b": "x"},
                    {"id": 2, "a": "1"})
    assert outline(lines) == [("park", "jq"), ("index", "2")]
    assert 'string ("x")' in lines[0]["why"]


def test_a_try_catches_its_own(bulkhop):
    cases = {
        '[.s | tonumber?]': [], 'try error({a: 1})catch.a + 1': 2,
        '[try (1, error("x"), 2)]': [1],
        'try -.s catch "no"': "no", 'try .o["a"] ."b" [0] catch 0': 5, '[.s.a?, .s[]?]': [],
        'try if .s then error("x") else 1 end catch "\\(try error(.) catch .)"': "x",
        'try reduce .s as [$a] (0; 1) catch 2': 2, '[reduce .s as $a (0; error)?]': [],
        'if .s then (error)? // 3 else 4 end': 3, '{try: 1, if: 2, end: (error? // 3)}.end': 3,
        '.o | del((.a.b)?)': {"a": {}}, '.s |= (tonumber? // 6) | .s': 6, '[first((1, 2)?)]': [1],
        '[try .s as $a | error]': [], '.s as [$a] ?// $a | $a': "x", 'try @text "a" catch 0': "a",
    }
    expression = ",\n".join(f"({case})" for case in cases)
    body = {"s": "x", "o": {"a": {"b": [5]}}}
    assert dict(zip(cases, result(bulkhop, f"[{expression}]", body), strict=True)) == cases


@pytest.mark.parametrize("program, reason, words", [
    (".a[.n] = 1", "jq", ""),
    ("[range(.n)]", "jq", ""),
    pytest.param('.a = "x" * .n', "jq", "", marks=pytest.mark.soak),
    ('reduce range(.n) as $i ("x"; . + .)', "jq", "256 MiB"),
    ("until(false; .)", "jq", "2 s of CPU"),
    pytest.param("def f: 1 + f; f", "jq", "", marks=pytest.mark.soak),
    pytest.param('"a" * 5000 + "!" | test("^(a+)+\\\\1$")', "jq", "", marks=pytest.mark.soak),
    ("reduce range(1000000) as $i (0; [.])", "jq", ""),
    ("reduce range(100) as $i ({}; {a: .})", "jq", "100 levels"),
    ("{id: range(.n)}", "too_large", "100000 values"),
    ('("x" * 1000 * 1000) as $a | .a = [range(17) | $a]', "too_large", "16 MiB"),
    ('.a = "x" * 1000 * 1000 | .id = range(.n)', "too_large", "64 MiB"),
], ids=["index", "range", "repeat", "memory", "loop", "recursion", "regex", "stack", "deep", "many",
        "large", "in-all"])
@pytest.mark.plain
def test_a_message_that_runs_away_costs_only_itself(bulkhop, program, reason, words):
    lines = preview(bulkhop, f"if .n then {program} else . end", {"id": 1}, {"n": 5 * 10**8},
                    {"id": 2})
    assert outline(lines) == [("index", "1"), ("park", reason), ("index", "2")]
    assert words in lines[1]["why"]


def test_files_lie_beside_the_settings_and_are_as_people_save_them(bulkhop, tmp_path):
    (tmp_path / "a.jq").write_text("\ufeff# é\r\ndef f: $data[0];\r\n.a = f # the end")
    (tmp_path / "a.gz").write_bytes(gzip.compress('\ufeff[\r\n "é"\r\n]\r\n'.encode()))
    (tmp_path / "a.conf").write_text('mapping = { jq_file = "a.jq"; jq_data = "a.gz"; };')
    (line,) = preview(bulkhop, None, {"id": 1}, flags=("-c", tmp_path / "a.conf"))
    assert line["document"] == {"id": 1, "a": "é"}


def test_no_variable_is_expanded_in_a_program(bulkhop, tmp_path):
    (tmp_path / "a.conf").write_text(r'mapping = { jq = ".a = \"${PATH} $${b} $\(.id)\""; };')
    (line,) = preview(bulkhop, None, {"id": 1}, flags=("-c", tmp_path / "a.conf"))
    assert line["document"]["a"] == "${PATH} $${b} $1"


@pytest.mark.parametrize("program, data, words", [
    (".a |\n\n nothing", None, "a.jq: line 3: nothing/0 is not defined"),
    (".a) | (.b", None, "a.jq: line 1: syntax error"),
    ("try .a # (\n catch\n 1 |\n nothing?", None, "line 4: nothing/0"),
    ('try ("\\(', None, "syntax error"),
    ('import "a" as a; .', None, "unexpected import"),
    ("$data", None, "$data is not defined"),
    (" \n", None, "a.jq is empty"),
    (".", "", "must hold one JSON value"),
    (".", '\n{"a": 1,\n\n "a": 2}', 'line 4, column 2: the key "a" is repeated'),
    (".", "{}\n{}", "must hold one JSON value"),
])
def test_a_program_that_cannot_work_stops_the_start(bulkhop, tmp_path, program, data, words):
    (tmp_path / "a.jq").write_text(program)
    (tmp_path / "a.json").write_text(data or "")
    settings = {"mapping.jq_file": tmp_path / "a.jq",
                "mapping.jq_data": None if data is None else tmp_path / "a.json"}
    said = bulkhop.run("preview", "--index", "a", settings=settings, expect=2).stderr
    assert words in said and "_ask" not in said


def test_two_programs_are_refused(bulkhop):
    settings = {"mapping.jq": ".", "mapping.jq_file": "a.jq"}
    assert "is set too" in bulkhop.run("preview", "--index", "a", settings=settings,
                                       expect=2).stderr
