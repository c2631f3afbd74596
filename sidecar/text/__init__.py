"""Pure functions on text: terms, passages, sentences and redaction. They know nothing of records."""
