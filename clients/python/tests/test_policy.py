"""A Policy gives the answers of a server that has its document and no rows."""

import json
import pickle
import random
from collections.abc import Callable

import pytest
from servers import Database
from typing_people import DOCUMENT, LISTED, vary, word

from namecheck import Namecheck, Policy, PolicyError
from namecheck.verdict import read_verdict

PATTERNS = [
    *[r"[a-z]+", r"(?i)[a-z]+", r"***:a.*", r"\A\w+\Z", r"(?!.*b$).*", r"[^\d]+\d{2}", r"a|ab"],
    *[r"[[:alpha:]][[:alnum:]_]*", r"[^[:upper:][:punct:]]+", r".*\mb.*", r".*a\M.*", r".*\ya"],
    *[r"[]a[]+", r"[a&&b|~~]+", r"a\Bb", r"\x61+b?", r"a{,2}", r".*(.)\1.*", r"[[:<:]]ab[[:>:]]"],
]
SAMPLES = [
    *["ab", "AB", "aa", "a", "ab\n", "a b", "b a", "ab12", "a_b", "a\\b", "a{,2}", "][", "&|~"],
    *["علی", "Жук", "éa", "12", "a-b"],
]


@pytest.mark.parametrize("document", [{}, {"preset": "subdomain"}, DOCUMENT])
def test_agreement(db: Database, document: dict) -> None:
    db.sql("DELETE FROM users")
    db.sql("SELECT namecheck_apply(%s)", json.dumps(document))
    policy, rng = Policy(document), random.Random(1)
    typed = [
        "",
        "x" * 500,
        *(vary(rng, rng.choice([word(rng), *rng.sample(LISTED, 1)])) for _ in range(1500)),
    ]
    query = """
        SELECT name, username_explain(name), username_normalize(name)
        FROM set_config('namecheck.language', %s, false), unnest(%s::text[]) name"""
    for language in ["en", "fa"]:
        for name, explained, tidied in db.sql(query, language, typed):
            expected, verdict = read_verdict(explained), policy.check(name, language=language)
            assert verdict == expected._replace(decided_by=verdict.decided_by), name
            assert policy.normalize(name) == tidied

    for name in ["maria", "admin", "Jörg Müller", "علی", "9lives"]:
        suggestions = policy.suggest(name, count=4)
        theirs = db.sql("SELECT username_suggest(%s, 4)", name)
        assert len(set(suggestions)) == len(theirs)
        assert all(db.value("SELECT username_available(%s)", each) for each in suggestions)


def test_patterns_mean_what_they_do_in_postgresql(db: Database) -> None:
    for pattern in PATTERNS:
        document = {"patterns": [{"pattern": pattern}]}
        db.sql("SELECT namecheck_apply(%s)", json.dumps(document))
        policy = Policy(document)
        query = "SELECT name, username_available(name) FROM unnest(%s::text[]) name"
        assert [(name, bool(policy.check(name))) for name in SAMPLES] == db.sql(query, SAMPLES), (
            pattern
        )


def test_suggestions_meet_a_pattern_that_most_candidates_fail() -> None:
    policy = Policy({"preset": "handle", "patterns": [{"pattern": ".*[0-9]{2}"}]})
    suggestions = policy.suggest("maria", count=3)
    assert suggestions
    assert all(each[-2:].isdigit() for each in suggestions)


@pytest.mark.parametrize("pattern", ["(", "(?x)a b", "[[=a=]]", "(?P<a>b)", "a++"])
def test_a_pattern_that_python_would_read_otherwise(pattern: str) -> None:
    with pytest.raises(PolicyError, match="pattern") as caught:
        Policy({"patterns": [{"pattern": pattern}]})
    assert caught.value.sqlstate == "2201B"


@pytest.mark.parametrize("document", [{"preset": "no"}, {"min_lenght": 3}, "{", "[]", "\ud800"])
def test_a_bad_document(document: dict | str) -> None:
    with pytest.raises(PolicyError) as caught:
        Policy(document)
    assert caught.value.sqlstate.startswith("22")
    assert Policy('{"preset": "handle"}').check("maria")


def test_bad_arguments() -> None:
    policy = Policy({"preset": "handle"}, language="de")
    assert policy.check("al").message == "Bitte mindestens 3 Zeichen verwenden."
    assert policy.check("al", language="\0").message == policy.check("al", language="en").message
    for name in ["a\0b", "a\ud800b"]:
        assert policy.check(name).reason == "bad_character"
        assert (policy.normalize(name), policy.suggest(name)) == (name, [])
    with pytest.raises(PolicyError):
        policy.suggest("maria", count=-1)
    for call in [Policy, policy.check, policy.normalize, policy.suggest]:
        with pytest.raises(TypeError):
            call(7)


def test_details_are_plain_data_that_no_caller_can_change(
    db: Database, client: Callable[..., Namecheck]
) -> None:
    db.sql("SELECT namecheck_set_rules()")
    for verdict in [Policy({"preset": "handle"}).check("al"), client(db).check("al")]:
        assert json.loads(json.dumps(verdict._asdict()))["details"] == {"limit": 3}
        assert {pickle.loads(pickle.dumps(verdict))} == {verdict}
        with pytest.raises(TypeError):
            verdict.details["limit"] = 0
