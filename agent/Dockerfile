# The base of every agent's image: the tools of a shell, and the tunnel. "hubbub image build" fills each ARG from versions.json.
ARG NODE_IMAGE
FROM $NODE_IMAGE

RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates curl git python3 python3-venv ripgrep tzdata \
  && rm -rf /var/lib/apt/lists/* \
  && install -d -o 1000 -g 1000 /workspace /home/agent

COPY *.ts /opt/hubbub/
ENV HOME=/home/agent
USER 1000:1000
WORKDIR /workspace
