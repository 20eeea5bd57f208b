#!/bin/sh
# The `hubbub` command inside the hub's image.
set -eu

# A Compose profile that is named in .env also tells the hub where its sidecar is.
profile() { case ",$(echo "${COMPOSE_PROFILES:-}" | tr -d ' ')," in *",$1,"*) ;; *) return 1 ;; esac; }
if profile stt; then export STT_URL="${STT_URL:-http://stt:8000}"; fi
if profile stt && [ -n "${TTS_VOICE:-}" ]; then export TTS_URL="${TTS_URL:-http://stt:8000}"; fi
if profile memory; then export OPENVIKING_URL="${OPENVIKING_URL:-http://openviking:1933}"; fi
if profile browser; then export CLOAKBROWSER_MANAGER_URL="${CLOAKBROWSER_MANAGER_URL:-http://browser:8080}"; fi
if profile ollama && [ -z "${MODEL:-}${AI_PROVIDER_URL:-}" ]; then
  export AI_PROVIDER_URL=http://ollama:11434/v1 AI_MODEL="${AI_MODEL:-qwen3:8b}"
fi

set -- node /app/cmd/hubbub.js "$@"
[ "$(id -u)" = 0 ] || exec "$@"
# The hub does not run as root. It keeps the group of the Docker socket, whose number differs from machine to machine.
group=$(stat -c %g /var/run/docker.sock 2>/dev/null || id -g node)
HOME=/home/node exec setpriv --reuid node --regid node --groups "$group" "$@"
