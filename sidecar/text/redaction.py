"""Replaces secrets in text and JSON with `[REDACTED:kind]`.

Hooks import this on every event, so a pattern is compiled only once a substring test suggests that it may match.
Time is linear: each unbounded repeat either ends in a match or cannot run past the start of the next attempt.
"""

import re
from collections.abc import Callable

Redact = Callable[[str], tuple[str, list[str]]]

_MARK = "[REDACTED:"

# Each entry is a kind, substrings for a quick pre-check (any match contains one of them), and a pattern.
_TOKENS = (
    ("agentmem-key", ("am_",), r"am_[0-9a-f]{12}_[0-9a-f]{64,}"),
    ("agentmem-token", ("ami_", "amo_"), r"am[io]_[0-9a-f]{40,}"),
    ("aws-key", ("AKIA", "ASIA", "ABIA", "ACCA"), r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}(?![A-Za-z0-9])"),
    ("github-token", ("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"gh[pousr]_[A-Za-z0-9]{30,}"),
    ("github-token", ("github_pat_",), r"github_pat_\w{40,}"),
    ("gitlab-token", ("glpat-", "gldt-", "glrt-", "glptt-", "glcbt-"), r"gl(?:pat|dt|rt|ptt|cbt)-[\w-]{20,}(?:\.\w+)*"),
    ("slack-token", ("xox", "xapp-"), r"(?:xox[abeoprs]|xapp)-\d[A-Za-z0-9-]{10,}"),
    ("slack-webhook", ("hooks.slack.com/",), r"hooks\.slack\.com/(?:services|workflows|triggers)/[\w/]{20,}"),
    ("discord-webhook", ("/api/webhooks/",), r"discord(?:app)?\.com/api/webhooks/\d+/[\w-]{30,}"),
    ("stripe-key", ("k_live_", "k_test_", "whsec_"), r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}"),
    ("anthropic-key", ("sk-ant-",), r"sk-ant-[\w-]{20,}"),
    ("openrouter-key", ("sk-or-",), r"sk-or-v1-[0-9a-f]{32,}"),
    ("openai-key", ("sk-",), r"sk-(?:(?:proj|svcacct|admin)-[\w-]{20,}|[A-Za-z0-9]{20,})"),
    ("google-key", ("AIza", "GOCSPX-", "ya29."), r"AIza[\w-]{35,}|(?:GOCSPX-|ya29\.)[\w-]{24,}"),
    ("npm-token", ("npm_",), r"npm_[A-Za-z0-9]{36,}"),
    ("pypi-token", ("pypi-Ag",), r"pypi-Ag[\w-]{40,}"),
    ("huggingface-token", ("hf_",), r"hf_[A-Za-z0-9]{30,}"),
    ("groq-key", ("gsk_",), r"gsk_[A-Za-z0-9]{40,}"),
    ("xai-key", ("xai-",), r"xai-[A-Za-z0-9]{40,}"),
    ("sendgrid-key", ("SG.",), r"SG\.[\w-]{20,24}\.[\w-]{39,}"),
    ("digitalocean-token", ("_v1_",), r"do[opr]_v1_[0-9a-f]{64,}"),
    ("docker-token", ("dckr_",), r"dckr_[po]at_[\w-]{24,}"),
    ("shopify-token", ("shp",), r"shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32,}"),
    ("linear-key", ("lin_api_",), r"lin_api_[A-Za-z0-9]{40,}"),
    ("vault-token", ("hvs.", "hvb."), r"hv[sb]\.[A-Za-z0-9][\w-]{60,}|hvs\.[A-Za-z0-9]{24,}"),
    ("age-key", ("AGE-SECRET-KEY-",), r"AGE-SECRET-KEY-1[A-Z0-9]{50,}"),
    ("jwt", ("eyJ",), r"(?<![_-])eyJ[\w-]{8,}\.[\w-]{2,}\.[\w-]{8,}(?:\.[\w-]{16,})*"),
)
_SHORTEST_TOKEN = 16
# A token starts a word, or follows an escape such as \n or %3D.
_TOKEN_START = r"(?a)(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"

_PRIVATE_TAG = r"(?i)<(/?)private(?:\s[^<>]*)?(?<!/)>"
_PEM_LABEL = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
# Through the END line; or, if the key was cut short, through the headers and base64 that follow.
_PEM = (
    rf"-----BEGIN {_PEM_LABEL}(?:[^-]*(?:-(?!----)[^-]*)*-----END {_PEM_LABEL}"
    r"|(?:(?:[\s>\"',]|\\{1,4}[nr]){0,80}(?:[A-Za-z0-9+/=]{16,}|(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]*))+"
    r"(?:(?:\r?\n|\\n)[A-Za-z0-9+/=]+(?![^\r\n\"\\]))?)"
)
_URL_PASSWORD = r"://(?:\[REDACTED:[a-z-]+\]|[^\s:/\[\]\"<>]*):(?P<value>[^\s/\"<>]+)@(?=[\w\[$<{])"
_CURL_PASSWORD = r"\bcurl\s[^\n]{0,200}?(?<!\S)(?:-u ?|--user[ =])[\"']?[\w.@-]{0,80}:(?P<value>[^\s\"'`]+)"
# Clients that take a password by a short flag, each with the word that hints at it.
_SHORT_FLAGS = (
    ("mysql", r"\bmysql\w{0,8}\s[^\n]{0,200}?(?<!\S)-p[\"']?(?P<value>[^\s\"'`]+)"),
    ("sshpass", r"\bsshpass\s+-p ?[\"']?(?P<value>[^\s\"'`]+)"),
    ("redis-cli", r"\bredis-cli\s[^\n]{0,200}?(?<!\S)-a [\"']?(?P<value>[^\s\"'`]+)"),
    (" login ", r"\b(?:docker|podman) login [^\n]{0,200}?(?<!\S)-p [\"']?(?P<value>[^\s\"'`]+)"),
)
_AUTHORIZATION = (
    r"(?i)authorization\\?[\"']?\]?[ \t]*[:=][ \t]*\\?[\"']?"
    r"(?P<scheme>(?:bearer|basic|token|apikey|bot|negotiate)[ \t]+)?(?P<value>[\w.~+/-]{6,}=*)(?![\w.~+/(-])"
)
_BEARER = r"(?ai)\bbearer[ \t]+(?P<value>[\w.~+/-]{20,}=*)"

_NAME_HINTS = ("pass", "pwd", "secret", "token", "key", "credential", "auth")
_NAME = (
    r"(?P<name>pass(?:word|wd|phrase)|[_.]pass|[_.]pwd|secret(?:_key_base)?|token|credentials?|_auth"
    r"|(?:api|access|secret|private|signing|encryption|master|account|auth|license|app)[_-]?key)"
)
_VALUE = (
    r"(?:\"(?P<double>[^\"\\\n]*(?:\\.[^\"\\\n]*)*)\"|'(?P<single>[^'\n]*)'|\\\"(?P<escaped>[^\"\\\n]*)\\\""
    r"|[\"']?(?P<bare>(?:[^\s\"'`,;&\\]+|[,;&](?![\w-]{1,40}=)(?=[^\s\"'`,;&\\])|\\(?![nr\"]))+))"
)
_ASSIGNMENT = rf"(?i){_NAME}(?:\\?[\"']\]?)?(?P<sign>(?:: ?str)?[ \t]*(?::=|=>|=(?!=)|:(?!:))[ \t]*){_VALUE}"
_FLAG = rf"(?i)(?<![\w-])--[a-z-]{{0,40}}?{_NAME}(?P<sign>[ \t]+)(?!-){_VALUE}"
# In prose, only the value's shape shows that it is a secret: "the password for staging is Blue-Heron-42".
_SPOKEN = (
    r"(?i)\b(?P<name>pass(?:word|phrase|wort)|pw|token|secret|key)"
    r"(?:(?: (?:for|of|to|on)(?: [\w.@-]{1,40}){1,3}?)? (?P<verb>is|was|ist)(?: now)?|(?P<to> to)|'s)? [\"'`]?"
    r"(?P<value>(?=[^\s\"'`]{0,40}[\d-])[^\s\"'`]{8,200})"
)
_LOGIN = (
    r"(?i)\b(?:log ?in|sign ?in|creds|credentials)\b[^\n/]{0,60}?(?: is| are| with| as|:) [\w.@-]{1,40} ?/ ?"
    r"(?P<value>(?=[^\s\"'`/]{0,40}\d)[^\s\"'`/]{8,60})(?![^\s\"'`])"
)
_SPOKEN_HINTS = ("pass", "pw", "token", "secret", "key")
_LOGIN_HINTS = ("login", "log in", "signin", "sign in", "cred")
# What else follows the word "password": an algorithm, a size, an address, a ticket or variable, a path, a pattern
# or a description such as "RSA-2048-encrypted".
_NO_PASSWORD = (
    r"(?i:argon2|(?:sha|md|base|utf|aes)-?\d|pbkdf|oauth|scram-|\d{1,4}-?[a-z]+\Z|[\w.-]+@[\w-]+\.[a-z]{2})"
    r"|[A-Z]+(?:[-_][A-Z\d]+)+\Z|[a-z]+-\d{1,2}-[a-z]+\Z|[^/\[{]*[/\[{]"
    r"|[<>]|\S{1,60}-(?:[a-z]{2,20}ed|only|minimum)\Z"
)
_SECRET_KEY = rf"(?i)(?:{_NAME}|^pass|authorization)\Z"
_PLACEHOLDER = (
    r"(?i)\$[a-z_][a-z_]*\Z|(?-i:\$[A-Z_][A-Z0-9_]*\Z)|\$[{(]|\$env:|\{\{|\{[\w.]*\}|<[^<>]*(?:>|\Z)|%\(|%\w+%\Z"
    r"|[x*.•…_-]+\Z|[\w-]{0,12}(?:\.\.\.|…|\*\*\*|xxxx)|(?:your|my|example|dummy)[_ -][a-z_ -]*\Z"
    r"|(?:none|null|true|false|undefined|required|optional|string|redacted|placeholder|changeme|todo"
    r"|pass|passwd|password|secret|token)\Z"
)
# Calls, subscripts, attributes, paths and the like, which name a secret without giving it.
_CODE = (
    r"[A-Za-z_][\w.:>-]*[(\[<]|[A-Za-z_]+(?:(?:\.|->|::)[A-Za-z_]\w*){1,9}\Z"
    r"|[(\[{]|[&*][A-Za-z_]+\Z|[~.]{0,2}/[a-z]+/"
)
_WORDS = r"[^\W\d]+(?:[/-][^\W\d]+){0,9}"
# Searching inside matched values rescans text. This caps how many times, which keeps the time linear.
_MOST_SCANS = 4
_RANDOM_FROM = 3
_PASSPHRASE_WORDS = 4
_JOINING_WORDS = frozenset(("and", "or", "then", "not", "the", "to", "of", "in", "by"))

_Span = tuple[int, int, str]  # a secret's start, end and kind

_compiled: "dict[str, re.Pattern[str]]" = {}


def redact(text: str) -> tuple[str, list[str]]:
    """The text with each secret replaced, and the kind of each. Redacted text comes back unchanged."""
    kinds: list[str] = []
    # Repeat, because a replacement can create the word boundary that an adjacent secret needs in order to match. The
    # cap keeps the time linear.
    for _ in range(4):
        before = len(kinds)
        text = _redact_once(text, kinds)
        if len(kinds) == before:
            break
    return text, kinds


def redact_json(value: object, redact: Redact = redact) -> tuple[object, list[str]]:
    """A redacted copy of a JSON value, covering keys and the strings under names such as `password`."""
    kinds: list[str] = []
    return _redact_node(value, "", kinds, redact), kinds


def _redact_node(value: object, named_kind: str, kinds: list[str], redact: Redact) -> object:
    """`named_kind` is the kind of secret that the enclosing key announces, or empty."""
    if isinstance(value, str):
        text, found = redact(value)
        kinds += found
        if named_kind and text.strip() and not _is_only_markers(text) and not _regex(_PLACEHOLDER).match(text):
            del kinds[len(kinds) - len(found) :]
            return _marker(named_kind, kinds)
        return text
    if isinstance(value, list | tuple):
        return [_redact_node(item, named_kind, kinds, redact) for item in value]
    if not isinstance(value, dict):
        return value
    copy: dict[object, object] = {}
    number = 1
    for key, item in value.items():
        new_key = _redact_node(key, "", kinds, redact)
        if new_key != key:
            # Two secret keys of one kind must not collapse into one entry.
            stem = new_key
            while new_key in copy or new_key in value:
                number += 1
                new_key = f"{stem} {number}"
        name = str(key)
        is_secret = _has_any(name.lower(), _NAME_HINTS) and _regex(_SECRET_KEY).search(name)
        copy[new_key] = _redact_node(item, _kind_of(name) if is_secret else "", kinds, redact)
    return copy


def _is_only_markers(text: str) -> bool:
    return _regex(r"(?:(?:Bearer|Basic|[Tt]oken) )?(?:\[REDACTED:[a-z-]+\]\s*)+").fullmatch(text) is not None


def _redact_once(text: str, kinds: list[str]) -> str:
    lower = text.lower()
    if "<private" in lower:
        text = _redact_private(text, kinds)
    if "PRIVATE KEY" in text:
        text = _replace(_PEM, "private-key", text, kinds)
    long_words = " ".join([word for word in text.split() if len(word) >= _SHORTEST_TOKEN])
    if long_words:
        for kind, hints, pattern in _TOKENS:
            for hint in hints:
                if hint in long_words:
                    text = _replace(f"{_TOKEN_START}(?:{pattern})", kind, text, kinds)
                    break
    spans: list[_Span] = []
    if "@" in text and "://" in text:
        spans += _given_values(_URL_PASSWORD, "password", text)
    if "curl" in text:
        spans += _given_values(_CURL_PASSWORD, "password", text)
    for hint, pattern in _SHORT_FLAGS:
        if hint in text:
            spans += _given_values(pattern, "password", text)
    if "authorization" in lower:
        spans += _given_values(_AUTHORIZATION, "authorization", text)
    if "bearer" in lower:
        spans += _given_values(_BEARER, "authorization", text)
    if "--" in text and _has_any(lower, _NAME_HINTS):
        spans += _assigned_values(_FLAG, text)
    if ("=" in text or ":" in text) and _has_any(lower, _NAME_HINTS) and _may_assign(lower):
        spans += _assigned_values(_ASSIGNMENT, text)
    if _has_any(lower, _SPOKEN_HINTS):
        spans += _spoken_values(_SPOKEN, text)
    if "/" in text and _has_any(lower, _LOGIN_HINTS):
        spans += _spoken_values(_LOGIN, text)
    # Find all spans before replacing any, since one match's value may be the name that identifies another secret.
    return _replace_spans(spans, text, kinds) if spans else text


def _may_assign(lower: str) -> bool:
    """Whether what precedes some `=` or `:` ends like the name of a secret."""
    endings = (*_NAME_HINTS, "password", "passwd", "passphrase", "credentials", "key_base")
    return any(part.rstrip(" \t\"'\\]").endswith(endings) for part in lower.replace("=", ":").split(":")[:-1])


def _redact_private(text: str, kinds: list[str]) -> str:
    """Drops each outermost private span. One that is never closed runs to the end."""
    parts: list[str] = []
    depth = kept_from = 0
    for tag in _regex(_PRIVATE_TAG).finditer(text):
        if not tag[1]:
            if not depth:
                parts += (text[kept_from : tag.start()], _marker("private", kinds))
            depth += 1
        elif depth:
            depth -= 1
            kept_from = tag.end()
    return "".join(parts) + ("" if depth else text[kept_from:])


def _replace(pattern: str, kind: str, text: str, kinds: list[str]) -> str:
    return _regex(pattern).sub(lambda _: _marker(kind, kinds), text)


def _replace_spans(spans: list[_Span], text: str, kinds: list[str]) -> str:
    """Replace the spans with markers. Overlapping spans are merged; of two with the same start, the first is used."""
    parts: list[str] = []
    kept_from = 0
    for start, (end, kind) in sorted({start: (end, kind) for start, end, kind in reversed(spans)}.items()):
        if start >= kept_from:
            parts += (text[kept_from:start], _marker(kind, kinds))
        kept_from = max(kept_from, end)
    return "".join(parts) + text[kept_from:]


def _matches(pattern: str, text: str) -> "list[re.Match[str]]":
    """Find all matches, including those inside another's value, as in `credentials=Login(password="...")`.

    The pattern's last group must be the value.
    """
    found = []
    position = reached = scanned = 0
    while match := _regex(pattern).search(text, position):
        found.append(match)
        reached, scanned = max(reached, match.end()), scanned + len(match[0])
        position = match.start(match.lastgroup or 0) if scanned <= _MOST_SCANS * reached else reached
        if variable := _regex(r"\$\{\w+").match(text, position):  # in `${TOKEN:-$OTHER}` the colon assigns nothing
            position = variable.end()
    return found


def _given_values(pattern: str, kind: str, text: str) -> list[_Span]:
    spans = []
    for match in _matches(pattern, text):
        value, start = match["value"].rstrip("."), match.start("value")
        if not _is_placeholder(value) and (kind != "authorization" or _is_credential(match, value)):
            spans.append((start, start + len(value), kind))
    return spans


def _is_credential(match: "re.Match[str]", value: str) -> bool:
    if _regex(_CODE).match(value):
        return False
    if not _regex(_WORDS).fullmatch(value):
        return True
    # Base64 can be all letters, but then its case is mixed as no word's is.
    return bool(match.groupdict().get("scheme")) and not (value[1:].islower() or value.isupper())


def _assigned_values(pattern: str, text: str) -> list[_Span]:
    spans = []
    for match in _matches(pattern, text):
        group = match.lastgroup or "bare"
        value = match[group].rstrip(".)]}") if group == "bare" else match[group]
        if _is_assigned_secret(match, value):
            spans.append((match.start(group), match.start(group) + len(value), _kind_of(match["name"])))
    return spans


def _is_assigned_secret(match: "re.Match[str]", value: str) -> bool:
    is_password = _kind_of(match["name"]) == "password"
    if len(value) < (4 if is_password else 6) or _is_placeholder(value):
        return False
    if match.lastgroup != "bare":
        return is_password or " " not in value
    if _regex(_CODE).match(value):
        return False
    if not _regex(_WORDS).fullmatch(value):
        return True
    # A plain word is prose or a variable, unless it is set as in a shell or is a password that ends its line.
    if _has_any(value.lower(), _NAME_HINTS) and not match["name"].isupper():
        return False
    following = match.string[match.end() : match.end() + 1]
    if match["sign"] == "=":
        return match["name"].isupper() or (is_password and following != "," and value == match["bare"])
    return is_password and match["sign"] == ": " and following in "\r\n" and value == match["bare"]


def _spoken_values(pattern: str, text: str) -> list[_Span]:
    spans = []
    for match in _regex(pattern).finditer(text):
        said, value = match.groupdict(), match["value"].rstrip(".,;:?)")
        kind = _kind_of(said.get("name", "password"))
        is_secret = _is_password(value, said) if kind == "password" else _is_random(value)
        if is_secret and not (_is_placeholder(value) or _regex(_CODE).match(value)):
            spans.append((match.start("value"), match.start("value") + len(value), kind))
    return spans


def _is_password(value: str, said: dict[str, str | None]) -> bool:
    """The less surely the words before it announce a password, the more it must look like one."""
    if _regex(_NO_PASSWORD).match(value):
        return False
    if not any(map(str.isdigit, value)):
        words = value.split("-")
        return bool(said.get("verb")) and len(words) >= _PASSPHRASE_WORDS and _JOINING_WORDS.isdisjoint(words)
    is_named, is_mixed = "name" in said and not said["to"], value not in (value.lower(), value.upper())
    return bool(said.get("verb")) or (is_named and is_mixed) or _has_any(value, ("!", "#", "$", "%", "*"))


def _is_random(value: str) -> bool:
    """Whether digits are scattered among letters of both cases, with no word in it, as in no name and no hash."""
    tail = value.rpartition("_")[2]  # after a prefix such as "live_"
    if tail in (tail.lower(), tail.upper()) or len(tail) < _SHORTEST_TOKEN or _regex(r"/|[a-z]{5}").search(tail):
        return False
    return len(_regex(r"\d[A-Za-z]").findall(tail)) >= _RANDOM_FROM


def _is_placeholder(value: str) -> bool:
    return not value or value.startswith(_MARK) or _regex(_PLACEHOLDER).match(value) is not None


def _kind_of(name: str) -> str:
    return "password" if _has_any(name.lower(), ("pass", "pw")) else "secret"


def _marker(kind: str, kinds: list[str]) -> str:
    kinds.append(kind)
    return f"{_MARK}{kind}]"


def _has_any(text: str, hints: tuple[str, ...]) -> bool:
    return any(map(text.__contains__, hints))


def _regex(pattern: str) -> "re.Pattern[str]":
    if pattern not in _compiled:
        _compiled[pattern] = re.compile(pattern)
    return _compiled[pattern]
