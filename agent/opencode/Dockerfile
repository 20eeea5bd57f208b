ARG BASE_IMAGE
FROM $BASE_IMAGE

USER root
# The same version as @opencode-ai/sdk in package.json.
ARG OPENCODE_VERSION
RUN export HOME=/root package="opencode-linux-$(node -p process.arch)" \
  && npm install --prefix /opt/opencode --ignore-scripts --no-audit --no-fund "$package@$OPENCODE_VERSION" \
  && ln -s "/opt/opencode/node_modules/$package/bin/opencode" /usr/local/bin/opencode \
  && rm -rf /root/.npm

COPY *.ts /opt/hubbub/opencode/
USER 1000:1000
ENTRYPOINT ["node", "--no-warnings", "/opt/hubbub/opencode/entry.ts", "/contract", "/usr/local/bin/opencode", "127.0.0.1", "4096"]
