"""Loads the model and then listens, so that a healthy service is a ready one."""

import argparse
import os
import sys

import onnx_asr
import uvicorn

from .app import create_app
from .voice import DEFAULT_VOICE, Voice

DEFAULT_MODEL = "nemo-parakeet-tdt-0.6b-v3"


def main() -> None:
    parser = argparse.ArgumentParser(prog="hubbub-stt", description="Speech to text for Hubbub.")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument(
        "--model",
        default=os.environ.get("STT_MODEL") or DEFAULT_MODEL,
        help="an onnx-asr name or a Hugging Face repository (default: STT_MODEL, or Parakeet TDT v3)",
    )
    parser.add_argument("--model-dir", help="a folder with the model's files, instead of a download")
    parser.add_argument("--quantization", help="such as int8, or none (default: int8 for Parakeet TDT v3)")
    parser.add_argument(
        "--voice",
        nargs="?",
        const=DEFAULT_VOICE,
        default=os.environ.get("TTS_VOICE"),
        help=f"speak too, with {DEFAULT_VOICE}, another Piper voice or its .onnx file (default: TTS_VOICE)",
    )
    options = parser.parse_args()
    quantization = options.quantization or ("int8" if options.model == DEFAULT_MODEL else "none")

    try:
        speak = Voice(options.voice).speak if options.voice else None
    except Exception as error:  # noqa: BLE001 (as for the model)
        sys.exit(f"The voice {options.voice} cannot be loaded: {error}")

    print(f"Loading {options.model}. The first start downloads it.", file=sys.stderr)
    try:
        model = onnx_asr.load_model(
            options.model,
            options.model_dir,
            quantization=None if quantization == "none" else quantization,
            providers=["CPUExecutionProvider"],
        )
    except Exception as error:  # noqa: BLE001 (the download and the runtime share no base class)
        sys.exit(f"The model {options.model} cannot be loaded: {error}\nCheck the network, or pass another --model.")
    app = create_app(model.recognize, options.model, speak)
    uvicorn.run(app, host=options.host, port=options.port, access_log=False)


if __name__ == "__main__":
    main()
