"""The `import` command: one module a format. The client reads the files, and the server only gets lines."""
