ARG BASE_IMAGE
FROM $BASE_IMAGE

USER root
ARG ADK_VERSION
ARG PYTHON_ACP_VERSION
ARG PYTHON_ANTHROPIC_VERSION
ARG PYTHON_HTTPX2_VERSION
ARG PYTHON_MCP_VERSION
ARG PYTHON_OPENAI_VERSION
COPY requirements.txt /opt/hubbub/adk/
# The root is read-only later, so bytecode that is not compiled here would be compiled at every start.
RUN python3 -m venv /opt/adk && /opt/adk/bin/pip install --no-cache-dir --compile -r /opt/hubbub/adk/requirements.txt
COPY *.py /opt/hubbub/adk/
RUN python3 -m compileall -q /opt/hubbub/adk

USER 1000:1000
# With -E and -s, Python loads nothing from the home folder or the workspace.
ENTRYPOINT ["/opt/adk/bin/python", "-E", "-s", "/opt/hubbub/adk/main.py", "/contract"]
