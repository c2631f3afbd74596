"""What every HTTP client here is given."""

import ssl

# Nothing here speaks TLS, but a client given no context spends its time loading the trust store.
HTTP_OPTIONS = {"verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "trust_env": False, "timeout": 60}
