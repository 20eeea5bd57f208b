import io
import wave

import numpy as np
import pytest
from fastapi.testclient import TestClient

from hubbub_stt import audio
from hubbub_stt.app import create_app
from hubbub_stt.audio import SAMPLE_RATE, Samples, pieces

ENDPOINT = "/v1/audio/transcriptions"
client = TestClient(create_app(lambda samples: f"{round(len(samples) / SAMPLE_RATE)}s", "counter"))


def tone(seconds: float, rate: int = SAMPLE_RATE) -> Samples:
    return (np.sin(np.arange(seconds * rate) * 0.1) / 2).astype(np.float32)


def wav(samples: Samples, rate: int = SAMPLE_RATE, channels: int = 1) -> bytes:
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((channels, 2, rate, 0, "NONE", ""))
        file.writeframes((np.repeat(samples, channels) * 32767).astype("<i2").tobytes())
    return buffer.getvalue()


def test_health_names_the_service_and_its_model() -> None:
    assert client.get("/health").json() == {"status": "ok", "service": "hubbub-stt", "model": "counter"}


def test_stereo_at_another_rate_keeps_its_length() -> None:
    files = {"file": wav(tone(3, 44_100), 44_100, channels=2)}
    assert client.post(ENDPOINT, files=files, data={"model": "whisper-1"}).json() == {"text": "3s"}
    assert client.post(ENDPOINT, files=files, data={"response_format": "text"}).text == "3s"


def test_a_long_recording_is_cut_in_a_pause_and_loses_nothing() -> None:
    samples = np.concatenate([tone(22), tone(1) * 0, tone(50)])
    cut = list(pieces(samples))
    assert 22 < len(cut[0]) / SAMPLE_RATE < 23
    assert max(map(len, cut)) <= 28 * SAMPLE_RATE
    assert np.array_equal(np.concatenate(cut), samples)


def test_silence_is_no_words() -> None:
    assert client.post(ENDPOINT, files={"file": wav(tone(2) * 0)}).json() == {"text": ""}


@pytest.mark.parametrize("content", [b"", b"this is no audio"])
def test_what_is_not_audio_is_refused_with_a_reason(content: bytes) -> None:
    response = client.post(ENDPOINT, files={"file": content})
    assert response.status_code == 400
    assert "not readable audio" in response.json()["error"]["message"]


def test_a_recording_over_the_limit_is_refused(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(audio, "MAX_MINUTES", 1)
    assert "longer than" in client.post(ENDPOINT, files={"file": wav(tone(61))}).json()["error"]["message"]


def test_a_request_without_a_file_is_told_so() -> None:
    assert client.post(ENDPOINT, data={"model": "x"}).json()["error"]["message"] == "file: Field required"


def test_speech_is_the_voices_wav() -> None:
    speaking = TestClient(create_app(str, "none", lambda text: text.encode()))
    response = speaking.post("/v1/audio/speech", json={"input": " Hello. ", "model": "any", "voice": "any"})
    assert (response.content, response.headers["content-type"]) == (b"Hello.", "audio/wav")
    for body in [{"input": " "}, {"input": "a" * 4097}, {"input": "Hello.", "response_format": "flac"}]:
        assert speaking.post("/v1/audio/speech", json=body).status_code == 400


def test_speech_without_a_voice_names_the_option() -> None:
    assert "--voice" in client.post("/v1/audio/speech", json={"input": "Hello."}).json()["error"]["message"]
