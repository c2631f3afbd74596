"""Fake secrets, built in pieces so that no scanner takes them for real, and places where they turn up."""

BODY = "a1B2c3D4e5"
GITHUB = "ghp" + "_" + BODY * 4
BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))
TOKENS = {
    "agentmem-key": "am_" + "0a" * 6 + "_" + "1b" * 32,
    "aws-key": "AKIA" + "A1B2" * 4,
    "github-token": GITHUB,
    "gitlab-token": "glpat" + "-" + BODY * 2,
    "slack-token": "xoxb" + "-1234-" + BODY * 2,
    "stripe-key": "sk_" + "live_" + BODY * 3,
    "openai-key": "sk-" + "proj-" + BODY * 5,
    "anthropic-key": "sk-" + "ant-api03-" + BODY * 9,
    "google-key": "AIza" + BODY * 3 + "abcde",
    "npm-token": "npm_" + BODY * 4,
    "pypi-token": "pypi-" + "Ag" + BODY * 6,
    "huggingface-token": "hf_" + BODY * 4,
    "jwt": "eyJ" + ".".join([BODY * 2] * 3),
    "private-key": f"{BEGIN}\n{BODY * 6}\n{END}",
}
PLACES = [
    "postgres://app:{}@db/main",
    "redis://:{}@cache",
    "export DB_PASSWORD={} && run",
    "AWS_SECRET_ACCESS_KEY='{}'",
    "db:\n  password: {}\n  port: 1",
    '{{"apiKey": "{}", "a": 1}}',
    '{{\\"password\\": \\"{}\\"}}',
    "run --password {} --fast",
    "run --api-key={}",
    "/path?token={}&page=2",
    "Authorization: Bearer {}",
    "curl -u admin:{} localhost",
]
