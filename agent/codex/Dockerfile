ARG BASE_IMAGE
FROM $BASE_IMAGE

USER root
ARG CODEX_ACP_VERSION
ARG CODEX_VERSION
RUN export HOME=/root \
  && npm install --prefix /opt/codex --ignore-scripts --no-audit --no-fund --save-exact \
    "@agentclientprotocol/codex-acp@$CODEX_ACP_VERSION" "@openai/codex@$CODEX_VERSION" \
  && rm -rf /root/.npm

COPY managed_config.toml /etc/codex/
COPY *.ts /opt/hubbub/codex/
USER 1000:1000
ENTRYPOINT ["node", "--no-warnings", "/opt/hubbub/codex/entry.ts", "/opt/codex/node_modules/@agentclientprotocol/codex-acp/dist/index.js"]
