"""Text to speech with Piper. It runs as a program of its own for each text, and so takes no memory in between."""

import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock

from huggingface_hub import hf_hub_download

DEFAULT_VOICE = "en_US-ljspeech-medium"
REPOSITORY = "rhasspy/piper-voices"
TIMEOUT_SECONDS = 280


class VoiceError(Exception):
    """Its message names the cause."""


class Voice:
    def __init__(self, name: str) -> None:
        if find_spec("piper") is None:
            raise VoiceError("Piper is not installed. Install the service with: pip install './stt[voice]'")
        self._model, self._config = files_of(name)
        # One text already uses every core.
        self._busy = Lock()

    def speak(self, text: str) -> bytes:
        """As a WAV file."""
        if not any(character.isalnum() for character in text):
            raise VoiceError("The text has no words.")
        with self._busy, TemporaryDirectory() as folder:
            output = Path(folder, "speech.wav")
            command = [sys.executable, "-X", "utf8", "-m", "piper", "-m", self._model, "-c", self._config]
            try:
                subprocess.run(
                    [*command, "--sentence-silence", "0.2", "-f", str(output)],
                    input=text.encode(errors="replace"),
                    capture_output=True,
                    check=True,
                    timeout=TIMEOUT_SECONDS,
                )
            except subprocess.CalledProcessError as error:
                last_line = error.stderr.decode(errors="replace").strip().rpartition("\n")[2]
                raise VoiceError(f"Piper failed: {last_line}") from error
            except subprocess.TimeoutExpired as error:
                raise VoiceError("Speaking took too long. Send a shorter text.") from error
            return output.read_bytes()


def files_of(name: str) -> tuple[str, str]:
    """The model and its configuration. A voice that is given by name is downloaded once."""
    if name.endswith(".onnx"):
        if not (Path(name).is_file() and Path(f"{name}.json").is_file()):
            raise VoiceError(f"Both {name} and {name}.json have to be there.")
        return name, f"{name}.json"
    parts = re.fullmatch(r"(([a-z]+)_[A-Z]+)-([^-/]+)-(\w+)", name)
    if not parts:
        raise VoiceError(f"Name a voice of {REPOSITORY}, such as {DEFAULT_VOICE}, or an .onnx file.")
    locale, language, speaker, quality = parts.groups()
    path = f"{language}/{locale}/{speaker}/{quality}/{name}.onnx"
    return hf_hub_download(REPOSITORY, path), hf_hub_download(REPOSITORY, f"{path}.json")
