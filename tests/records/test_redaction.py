"""Secrets are replaced, and what only resembles one is kept."""

import random

import pytest
from support.tokens import BEGIN, BODY, END, GITHUB, PLACES, TOKENS

from sidecar.text.redaction import redact, redact_json

HARMLESS = [
    "Rotate the token monthly",
    "The token: a unit of text. Reset the password: users forget it.",
    "commit " + "3f2a" * 10,
    "123e4567-e89b-12d3-a456-426614174000",
    "PASSWORD=$DB_PASSWORD TOKEN=${TOKEN} API_KEY=<your key> SECRET=xxxxxxxx",
    "token = get_token()",
    "password = settings.password",
    "login(password=password, max_tokens=100000)",
    "Authorization: Bearer $TOKEN",
    "postgres://app:${PASSWORD}@db:5432/main",
    "use the --password option",
    "The login page is components/LoginForm2.tsx, and the login fix is feature/AUTH-123-Retry",
    "The login is broken with iOS / Android14, and pwd is services/api-v2",
    "The password is `DB_PASSWORD_V2`, and the password is hashed-and-then-salted",
    "The password is min-8-chars, so the password is ^[A-Za-z0-9]{8,}$",
    "The password is RSA-2048-encrypted, and the password is one-time-use-only",
    "Move the password to Auth0Client. The cache key is i18nBundleV2ForE2eTests",
    "The password is argon2id hashed, and the old password was SHA256-salted.",
    "Reset the password for ticket AUTH-12345, and mail the password to ops2@example.com",
    "The password is case-sensitive, the password is 12-character at least",
    "See password v2-migration and password Validator2.check(x)",
    "The cache key is userProfileV2Cache2024, and the token 3f2a3f2a3f2a3f2a3f2a is a commit",
    "The login page is in web/LoginForm2.tsx, and sign in breaks on iOS / Android14",
    f"The file starts with {BEGIN} and is long.",
]


@pytest.mark.parametrize("kind", TOKENS)
@pytest.mark.parametrize("place", ["see {} here", "TOKEN={}", '"line\\n{}"', "秘密{}です"])
def test_a_known_format_is_reported_once(kind: str, place: str) -> None:
    assert redact(place.format(TOKENS[kind])) == (place.format(f"[REDACTED:{kind}]"), [kind])


@pytest.mark.parametrize("place", PLACES)
def test_only_the_value_is_replaced(place: str) -> None:
    text, [kind] = redact(place.format("hunter22"))
    assert text == place.format(f"[REDACTED:{kind}]")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\\n"])
@pytest.mark.parametrize("last", [END, BODY * 2, "abc="])
def test_a_private_key_goes_whole_or_cut_short(newline: str, last: str) -> None:
    key = newline.join([BEGIN, BODY * 6, last])
    assert redact(f"{key}\nThen prose.") == ("[REDACTED:private-key]\nThen prose.", ["private-key"])


@pytest.mark.parametrize(
    ("span", "rest"),
    [("<PRIVATE>x\ny</Private>", " b"), ("<private>x<private>y</private>z</private>", " b"), ("<private>x", "")],
)
def test_private_tags(span: str, rest: str) -> None:
    assert redact(f"a {span} b") == (f"a [REDACTED:private]{rest}", ["private"])


@pytest.mark.parametrize("text", HARMLESS)
def test_lookalikes_stay(text: str) -> None:
    assert redact(text) == (text, [])


@pytest.mark.parametrize(
    ("line", "secret", "kind"),
    [
        ("the sftp password is {}.", "Blue-Heron-42", "password"),
        ("the password for the staging db is now {}, port 5432", "hunter22", "password"),
        ("use mailer with pw {}, port 587", "hunter2Blau", "password"),
        ('set the password to "{}" there', "Otter!2291", "password"),
        ("there the password is {}.", "plum-otter-forty-two", "password"),
        ("the password is {}", "Shadow-Fox-42", "password"),
        ("the password is {}", "P@ssw0rd.1", "password"),
        ("the password is {}", "83920174", "password"),
        ("das Passwort ist {}", "Gurke2291", "password"),
        ("cant log in to grafana with ops / {}, check ldap", "Zebra!4471x", "password"),
        ("the staging login is admin/{}", "Otter#2291", "password"),
        ("their token is {} btw", "lab_live_" + "9fK2xQ7mVb31ZpT8", "secret"),
        ("use key {}", "q7Rw2LmZ9x" + "Pa4TnB6c", "secret"),
    ],
)
def test_a_secret_said_in_prose_is_redacted(line: str, secret: str, kind: str) -> None:
    assert redact(line.format(secret)) == (line.format(f"[REDACTED:{kind}]"), [kind])


def test_a_variable_and_a_url_in_one_text() -> None:
    text = "export PAY_TOKEN={}; postgres://app:{}@db.example.test/x"
    clean, kinds = redact(text.format("fake0000" * 2 + "fake", "fakepw99"))
    assert clean == text.format("[REDACTED:secret]", "[REDACTED:password]")
    assert sorted(kinds) == ["password", "secret"]


@pytest.mark.slow
def test_redacting_again_changes_nothing() -> None:
    pieces = [*TOKENS.values(), *HARMLESS, *(place.format("hunter22") for place in PLACES), BEGIN, "token=", "://"]
    pieces += [*" \n\"':@=", "<private>", "</private>"]
    chance = random.Random(0)
    for _ in range(5000):
        text, _kinds = redact("".join(chance.choices(pieces, k=5)))
        assert redact(text) == (text, [])


def test_json_values_under_secret_names() -> None:
    plain = {"key": "db.port", "max_tokens": "100", "token": "$TOKEN", "secret": None}
    clean, kinds = redact_json([plain, {"password": "hunter22", "api_key": [GITHUB]}])
    assert clean == [plain, {"password": "[REDACTED:password]", "api_key": ["[REDACTED:github-token]"]}]
    assert kinds == ["password", "github-token"]
    assert redact_json(clean) == (clean, [])


def test_secret_json_keys_stay_distinct() -> None:
    clean, kinds = redact_json({GITHUB: 1, GITHUB + "x": 2})
    assert clean == {"[REDACTED:github-token]": 1, "[REDACTED:github-token] 2": 2}
    assert kinds == ["github-token"] * 2


@pytest.mark.parametrize(
    "line", ["mysql -uroot -p{} db", "sshpass -p {} ssh x", "redis-cli -a {}", "docker login -p {}"]
)
def test_a_password_given_by_a_short_flag_is_redacted(line):
    assert redact(line.format("Hunter2" + "secret")) == (line.format("[REDACTED:password]"), ["password"])
