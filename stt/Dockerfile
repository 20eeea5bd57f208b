FROM python:3.13-slim
COPY pyproject.toml /src/
COPY hubbub_stt /src/hubbub_stt
RUN pip install --no-cache-dir '/src[voice]' && useradd --create-home stt && install -d -o stt /models
USER stt
# The model and the voice are downloaded at the first start. Mount a volume here to keep them.
ENV HF_HOME=/models
EXPOSE 8000
HEALTHCHECK --start-period=15m CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["hubbub-stt", "--host", "0.0.0.0"]
