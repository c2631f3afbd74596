# Named, so that the volume does not depend on what the clone's folder is called.
name: agentmem

services:
  agentmem:
    build: .
    image: agentmem
    # The image exists only where it was built: never look for that name in a registry.
    pull_policy: build
    restart: unless-stopped
    ports:
      # Keys travel in clear text over HTTP. To serve other machines, put a TLS proxy in front.
      - "127.0.0.1:8422:8422"
    volumes:
      - data:/data
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true

volumes:
  data:
