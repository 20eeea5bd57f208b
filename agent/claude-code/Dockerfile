# Claude Code is proprietary. An image that is built from this file is for your own use: do not publish it.
ARG BASE_IMAGE
FROM $BASE_IMAGE

USER root
# It pins Claude Code's version.
ARG CLAUDE_ACP_VERSION
RUN export HOME=/root \
  && npm install --prefix /opt/claude-code --ignore-scripts --no-audit --no-fund \
    "@agentclientprotocol/claude-agent-acp@$CLAUDE_ACP_VERSION" \
  && rm -rf /root/.npm

COPY *.ts /opt/hubbub/claude-code/
USER 1000:1000
ENTRYPOINT ["node", "--no-warnings", "/opt/hubbub/claude-code/entry.ts", "/opt/claude-code/node_modules/@agentclientprotocol/claude-agent-acp/dist/index.js"]
