# A group's agent: OpenCode, and the tools of its shell. docs/containers.md says what an image of your own must do.
FROM node:24-bookworm-slim

RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates curl git python3 python3-venv ripgrep tzdata \
  && rm -rf /var/lib/apt/lists/*

# The same version as @opencode-ai/sdk in package.json.
ARG OPENCODE_VERSION=1.19.5
RUN package="opencode-linux-$(node -p process.arch)" \
  && npm install --prefix /opt/opencode --ignore-scripts --no-audit --no-fund "$package@$OPENCODE_VERSION" \
  && ln -s "/opt/opencode/node_modules/$package/bin/opencode" /usr/local/bin/opencode \
  && rm -rf /root/.npm \
  && install -d -o 1000 -g 1000 /workspace /home/agent

COPY *.ts /opt/hubbub/
ENV HOME=/home/agent
USER 1000:1000
WORKDIR /workspace
ENTRYPOINT ["node", "--no-warnings", "/opt/hubbub/entry.ts", "/contract", "/usr/local/bin/opencode", "127.0.0.1", "4096"]
