"""The HTTP interface: a health check, and the plain parts of OpenAI's transcription and speech endpoints."""

from collections.abc import Callable
from threading import Lock
from typing import Annotated, Literal

from fastapi import FastAPI, Form, Request, UploadFile
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse, Response
from pydantic import BaseModel, StringConstraints

from .audio import Samples, UnusableAudioError, decode, is_audible, pieces
from .voice import VoiceError


class Utterance(BaseModel):
    input: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=4096)]
    response_format: Literal["wav"] = "wav"


def create_app(recognize: Callable[[Samples], str], model: str, speak: Callable[[str], bytes] | None = None) -> FastAPI:
    app = FastAPI(openapi_url=None)
    # One piece already uses every core. Taken for each piece, the lock lets a short note pass a long one.
    busy = Lock()

    def hear(piece: Samples) -> str:
        with busy:
            return recognize(piece).strip()

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok", "service": "hubbub-stt", "model": model}

    @app.post("/v1/audio/transcriptions")
    def transcribe(file: UploadFile, response_format: Annotated[Literal["json", "text"], Form()] = "json") -> Response:
        try:
            samples = decode(file.file)
        except UnusableAudioError as error:
            return refusal(str(error))
        text = " ".join(hear(piece) for piece in pieces(samples) if is_audible(piece)).strip()
        return PlainTextResponse(text) if response_format == "text" else JSONResponse({"text": text})

    @app.post("/v1/audio/speech")
    def speech(utterance: Utterance) -> Response:
        if speak is None:
            return refusal("This service has no voice. Start it with --voice, or with TTS_VOICE set.")
        try:
            return Response(speak(utterance.input), media_type="audio/wav")
        except VoiceError as error:
            return refusal(str(error))

    @app.exception_handler(RequestValidationError)
    async def invalid(_request: Request, error: RequestValidationError) -> Response:
        return refusal("; ".join(f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors()))

    return app


def refusal(message: str) -> Response:
    return JSONResponse({"error": {"message": message, "type": "invalid_request_error"}}, status_code=400)
