"""The English and the software terms that `assertions` knows. Words are looked up by their stems."""

from sidecar.text.terms import STOP_WORDS, stem


def _stems(words: str) -> frozenset[str]:
    return frozenset(map(stem, words.split()))


def _groups(lines: str) -> dict[str, str]:
    """Each word's stem, mapped to the stem of the first word on its line."""
    return {stem(word): stem(line.split()[0]) for line in lines.strip().splitlines() for word in line.split()}


# Verbs that only tie a subject to its value: "runs on", "is kept in" and "is" all say the same.
LINKING = _stems(
    """is are be has have get use run go goes keep kept store live stay set hold held find build built written
    write host ship put make happen need require must should can may will allow permit enable support back base
    send sent come speak talk do does fit reach want stick"""
)
# A thing may have many objects of these verbs, so "uses Redis" does not deny "uses Postgres".
MANY_OBJECTS = _stems("use support have has need require allow")
MAKING = _stems("build built write written")
# Each preposition, mapped to the first of those that mean much the same.
PREPOSITIONS = _groups(
    """
    in on at under inside
    with by as
    through over via
    to into
    from
    """
)
FILLER = (
    LINKING
    | frozenset(PREPOSITIONS)
    | frozenset(map(stem, STOP_WORDS))
    | _stems(
        """all always every per only now still currently please anywhere everywhere ever one up out after once new
        max maximum limit cap value number version format file long enough exactly mandatory longer anymore let
        true ahead able size apply"""
    )
)
NEGATIONS = _stems(
    """not no never none nobody nothing neither nor cannot without avoid forbid forbidden ban prohibit disallow
    disable off optional unsupported false"""
)
# Words that narrow a statement. It is about the same thing as another only if that has them too.
QUALIFIERS = _stems(
    """staging production development test local ci debug release beta canary sandbox preview linux macos windows
    ios android mobile desktop minimum default unless except if when until while first legacy old"""
)
ENVIRONMENTS = _stems("staging production development sandbox preview canary")

SYNONYMS = _groups(
    """
    production prod
    development dev
    minimum min least
    port listen serve
    lifetime expire expiry ttl lasts valid retain retention
    payment charge
    queue job broker
    database db
    configuration config
    repository repo
    directory folder dir
    dependency deps
    delete remove erase
    start begin kick
    own owner
    postgres postgresql
    kubernetes k8s
    """
)


def with_synonyms(terms: list[str]) -> list[str]:
    meanings = {SYNONYMS.get(term) for term in terms}
    return sorted({*terms, *(term for term, meaning in SYNONYMS.items() if meaning in meanings)})


# Choices of which one place has only one. A line starts with the name of the choice.
ALTERNATIVES = {
    stem(word): line.split()[0]
    for line in """
    store postgres mysql mariadb sqlite mongodb dynamodb cassandra oracle redis memcached snowflake bigquery redshift
    store clickhouse rabbitmq kafka sqs nats kinesis pubsub activemq elasticsearch opensearch solr s3 gcs
    installer npm pnpm yarn bun pip poetry uv pipenv conda maven gradle
    language python java kotlin rust ruby php javascript typescript scala swift
    cloud aws azure gcp heroku
    protocol grpc graphql soap http https websocket tcp udp
    encoding json yaml toml xml csv protobuf avro parquet
    tester pytest unittest jest vitest mocha
    hash bcrypt scrypt argon2 pbkdf2 md5 sha1 sha256
    case snake_case camelcase pascalcase kebab-case
    indent tabs spaces
    type integer float decimal string uuid
    branch main master trunk
    weekday monday tuesday wednesday thursday friday saturday sunday
    month january february march april june july august september october november december
    order before after
    visibility public private
    timing synchronous asynchronous
    trigger manual automatic
    loading eager lazy
    sensitivity case-sensitive case-insensitive
    """.strip().splitlines()
    for word in line.split()[1:]
}
# These choices are products, so a name that is not listed may be a rival too.
PRODUCTS = frozenset({"store", "installer", "cloud", "protocol", "tester", "hash"})

NUMBERS = {
    word: number
    for number, word in enumerate("zero one two three four five six seven eight nine ten eleven twelve".split())  # noqa: SIM905
} | {"fifteen": 15, "twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "ninety": 90}

_DAY = 86_400
# What each unit measures, and its size.
UNITS = {
    stem(word): (measure, size)
    for measure, sizes in {
        "duration": {
            "ms millisecond": 0.001,
            "s sec secs second": 1,
            "min mins minute": 60,
            "h hr hrs hour": 3600,
            "d day night": _DAY,
            "week": 7 * _DAY,
            "month": 30 * _DAY,
            "quarter": 90 * _DAY,
            "year": 360 * _DAY,
        },
        "size": {"byte": 1.0, "kb kib": 2.0**10, "mb mib": 2.0**20, "gb gib": 2.0**30, "tb tib": 2.0**40},
        "share": {"% percent": 1.0},
        "repeats": {"x times": 1.0},
    }.items()
    for words, size in sizes.items()
    for word in words.split()
}
