# Copy .env.example to .env, fill it in, and run `docker compose up -d`. docs/containers.md explains the profiles.
name: hubbub

x-service: &service
  restart: unless-stopped
  security_opt: [no-new-privileges:true]
  logging:
    driver: json-file
    options: { max-size: 10m, max-file: '3' }

services:
  hub:
    <<: *service
    build: .
    init: true
    env_file: .env
    environment:
      DATA_DIR: /data
      HUB_HOST: 0.0.0.0
      HUB_PORT: ${HUB_PORT:-7420}
      AGENT_SANDBOX: ${AGENT_SANDBOX:-docker}
      DOCKER_HOST: unix:///var/run/docker.sock
      HUBBUB_COMPOSE_ENV: /project/.env
    ports:
      - 127.0.0.1:${HUB_PORT:-7420}:${HUB_PORT:-7420}
    volumes:
      - data:/data
      # For `hubbub server reload`. It is the folder, since a mounted file would not follow an editor's saving.
      - .:/project:ro
      # Whoever holds this socket is root on this machine. The hub has it, agents never do: see docs/security.md.
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
    cap_drop: [ALL]
    # To leave root at the start, and for the init process to pass signals on.
    cap_add: [SETUID, SETGID, KILL]
    extra_hosts:
      - host.docker.internal:host-gateway

  stt:
    <<: *service
    profiles: [stt]
    build: ./stt
    environment:
      TTS_VOICE: ${TTS_VOICE:-}
    volumes:
      - stt:/models

  openviking:
    <<: *service
    profiles: [memory]
    image: ghcr.io/volcengine/openviking:v0.5.2
    environment:
      OPENVIKING_CONF_CONTENT: >-
        {"server": {"host": "0.0.0.0", "port": 1933, "root_api_key": "${OPENVIKING_API_KEY:-}"},
        "storage": {"workspace": "/app/.openviking/data"},
        "embedding": {"dense": {"provider": "openai", "api_base": "${OPENVIKING_MODEL_URL:-https://api.openai.com/v1}",
        "api_key": "${OPENVIKING_MODEL_KEY:-}", "model": "${OPENVIKING_EMBEDDING_MODEL:-text-embedding-3-small}",
        "dimension": ${OPENVIKING_EMBEDDING_DIMENSION:-1536}}},
        "vlm": {"provider": "openai", "api_base": "${OPENVIKING_MODEL_URL:-https://api.openai.com/v1}",
        "api_key": "${OPENVIKING_MODEL_KEY:-}", "model": "${OPENVIKING_MODEL:-gpt-4.1-mini}"}}
      # Outside the volume, so that it is written anew when .env changes.
      OPENVIKING_CONFIG_FILE: /tmp/ov.conf
      # The image would also start an agent of its own, which the hub does not use.
      OPENVIKING_WITH_BOT: '0'
    volumes:
      - openviking:/app/.openviking
    healthcheck:
      test: [CMD, openviking-entrypoint, --healthcheck]
      start_period: 60s

  browser:
    <<: *service
    profiles: [browser]
    # Not pinned: it opens any page on the web, and needs its browser's security fixes.
    image: cloakhq/cloakbrowser-manager:latest
    shm_size: 1g
    environment:
      AUTH_TOKEN: ${CLOAKBROWSER_AUTH_TOKEN:-}
      # It refuses any other host name, and the hub calls it by the first.
      ALLOWED_HOSTS: browser,localhost,127.0.0.1
    ports:
      - 127.0.0.1:8080:8080
    volumes:
      - browser:/data
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/api/health')"]
      start_period: 60s

  ollama:
    <<: *service
    profiles: [ollama]
    image: ollama/ollama:0.35.1
    init: true
    environment:
      MODEL: ${AI_MODEL:-qwen3:8b}
      OLLAMA_CONTEXT_LENGTH: ${OLLAMA_CONTEXT_LENGTH:-16384}
    entrypoint: [sh, -c]
    command:
      - |
        ollama serve &
        until ollama list >/dev/null 2>&1; do sleep 1; done
        ollama show "$$MODEL" >/dev/null 2>&1 || ollama pull "$$MODEL" || exit 1
        wait
    volumes:
      - ollama:/root/.ollama
    healthcheck:
      test: [CMD-SHELL, 'ollama show "$$MODEL"']
      start_period: 30m

volumes:
  data:
  stt:
  openviking:
  browser:
  ollama:
