# The hub. It runs its TypeScript sources directly, and builds the agents' image from agent/ when that is missing.
FROM node:24-bookworm-slim

# Git is for repositories, ffmpeg for the media tools, and Python and uv for MCP servers that start with npx or uvx.
RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates ffmpeg git python3 python3-venv \
  && rm -rf /var/lib/apt/lists/* \
  && python3 -m venv /opt/uv \
  && /opt/uv/bin/pip install --no-cache-dir uv==0.13.15 \
  && ln -s /opt/uv/bin/uv /opt/uv/bin/uvx /usr/local/bin/

WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --omit=dev --ignore-scripts --no-audit --no-fund && rm -rf /root/.npm
COPY . .
RUN node cmd/launcher/stripped.js
RUN install -m 755 cmd/launcher/container.sh /usr/local/bin/hubbub && install -d -o node -g node /data

ENV DATA_DIR=/data HUB_HOST=0.0.0.0
VOLUME /data
EXPOSE 7420
HEALTHCHECK --interval=10s --start-period=30s \
  CMD ["node", "-e", "fetch(`http://127.0.0.1:${process.env.HUB_PORT || 7420}/healthz`).then((r) => process.exit(r.ok ? 0 : 1))"]
ENTRYPOINT ["hubbub"]
CMD ["start"]
