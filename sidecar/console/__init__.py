"""The admin console: static pages that call the same operations as the API, as the key that signed in."""
