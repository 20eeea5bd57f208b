"""Chat completions as a model of ADK's.

ADK's own client for them drops the signatures and the reasoning that Gemini, OpenRouter and DeepSeek demand back with
a tool call, and its LiteLLM client is slow to import.
"""

import json
from base64 import b64encode
from collections.abc import AsyncGenerator, Iterator
from contextlib import suppress
from secrets import token_hex

import httpx2
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.genai import types
from pydantic import BaseModel, JsonValue, TypeAdapter, ValidationError

from contract import Model

Json = dict[str, JsonValue]
OBJECT = TypeAdapter(Json)
FINISHES = {
    "stop": types.FinishReason.STOP,
    "tool_calls": types.FinishReason.STOP,
    "length": types.FinishReason.MAX_TOKENS,
    "content_filter": types.FinishReason.SAFETY,
}


class Function(BaseModel):
    name: str | None = None
    arguments: str | None = None


class Call(BaseModel):
    index: int | None = None
    id: str | None = None
    function: Function = Function()
    extra_content: JsonValue = None


class Delta(BaseModel):
    content: str | list[Json] | None = None
    tool_calls: list[Call] | None = None
    reasoning_content: str | None = None
    reasoning_details: list[Json] | None = None


class Choice(BaseModel):
    delta: Delta = Delta()
    finish_reason: str | None = None


class Usage(BaseModel):
    prompt_tokens: int | None = None


class Chunk(BaseModel):
    choices: list[Choice] | None = None
    usage: Usage | None = None
    error: JsonValue = None


class Answer:
    """One answer, put together from its stream."""

    def __init__(self) -> None:
        self.text: list[str] = []
        self.calls: list[Call] = []
        self.reasoning: list[str] = []
        self.signatures: list[JsonValue] = []
        self.finish = ""
        self.usage = Usage()

    def add(self, chunk: Chunk) -> str:
        """Returns the text that is new."""
        if chunk.error:
            raise RuntimeError(json.dumps(chunk.error))
        self.usage = chunk.usage or self.usage
        choice = chunk.choices[0] if chunk.choices else Choice()
        delta = choice.delta
        self.finish = choice.finish_reason or self.finish
        if delta.reasoning_content is not None:
            self.reasoning.append(delta.reasoning_content)
        self.signatures += [each for each in delta.reasoning_details or [] if each.get("type") == "reasoning.encrypted"]
        for piece in delta.tool_calls or []:
            # Some servers give every call one index, or none, so a new id also starts a new call.
            call = next((each for each in reversed(self.calls) if each.index == piece.index), None)
            if call is None or (piece.function.name and piece.id and piece.id != call.id):
                self.calls.append(piece)
            else:
                call.function.arguments = (call.function.arguments or "") + (piece.function.arguments or "")
        content = delta.content or ""
        self.text.append(content if isinstance(content, str) else "".join(str(p.get("text", "")) for p in content))
        return self.text[-1]

    def done(self) -> None:
        """A few servers give no reason for finishing, but a gateway may also say this of a stream that broke."""
        if self.calls or not "".join(self.text).rstrip()[-1:].isalnum():
            self.finish = self.finish or "stop"

    def response(self) -> LlmResponse:
        text = "".join(self.text)
        finish = FINISHES.get(self.finish, types.FinishReason.OTHER)
        parts = [types.Part(text=text)] if text else []
        # Calls that were cut off are not made.
        if finish == types.FinishReason.STOP:
            parts += map(self._call_part, self.calls)
        usage = types.GenerateContentResponseUsageMetadata(prompt_token_count=self.usage.prompt_tokens)
        return LlmResponse(content=types.Content(role="model", parts=parts), finish_reason=finish, usage_metadata=usage)

    def _call_part(self, call: Call) -> types.Part:
        """What has to go back with a call is kept as its `thought_signature`, which ADK stores and does not read."""
        args: Json = {}
        # Without arguments the tool refuses, and the model can try again.
        with suppress(ValidationError):
            args = OBJECT.validate_json(call.function.arguments or "{}")
        echo: Json = {"extra_content": call.extra_content, "reasoning_details": self.signatures or None}
        echo["reasoning_content"] = "".join(self.reasoning) if self.reasoning else None
        return types.Part(
            function_call=types.FunctionCall(id=call.id or token_hex(8), name=call.function.name, args=args),
            thought_signature=json.dumps({key: value for key, value in echo.items() if value is not None}).encode(),
        )


class ChatLlm(BaseLlm):
    entry: Model
    http: httpx2.AsyncClient

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        answer = Answer()
        body = self._body(llm_request)
        async with self.http.stream("POST", f"{self.entry.url}/chat/completions", json=body) as response:
            if response.is_error:
                raise RuntimeError(f"{response.status_code}: {(await response.aread()).decode()}")
            async for event in httpx2.EventSource(response):
                if event.data == "[DONE]":
                    answer.done()
                elif (text := answer.add(Chunk.model_validate_json(event.data))) and stream:
                    yield LlmResponse(content=types.ModelContent(text), partial=True)
        yield answer.response()

    def _body(self, request: LlmRequest) -> Json:
        system = request.config.system_instruction
        messages: list[JsonValue] = [{"role": "system", "content": str(system)}] if system else []
        messages += [message for content in request.contents for message in as_messages(content)]
        tools: list[JsonValue] = [
            {
                "type": "function",
                "function": {"name": f.name, "description": f.description, "parameters": f.parameters_json_schema},
            }
            for tool in request.config.tools or []
            if isinstance(tool, types.Tool)
            for f in tool.function_declarations or []
        ]
        body: Json = {"model": self.model, "messages": messages, "max_tokens": self.entry.output_tokens, "stream": True}
        # Mistral counts tokens unasked, and refuses the question.
        if self.entry.provider != "mistral":
            body["stream_options"] = {"include_usage": True}
        return {**body, "tools": tools} if tools else body


def as_messages(content: types.Content) -> Iterator[Json]:
    parts = [part for part in content.parts or [] if not part.thought]
    message: Json = {"role": "assistant" if content.role == "model" else "user"}
    calls: list[JsonValue] = []
    for part in parts:
        if result := part.function_response:
            said = result.response or {}
            text = said["result"] if said.keys() == {"result"} else said
            yield {"role": "tool", "tool_call_id": result.id, "content": as_text(text)}
        elif call := part.function_call:
            echo = OBJECT.validate_json(part.thought_signature or "{}")
            signed = {"extra_content": echo.pop("extra_content")} if "extra_content" in echo else {}
            function: Json = {"name": call.name, "arguments": as_text(call.args or {})}
            calls.append({"id": call.id, "type": "function", "function": function, **signed})
            message |= {**echo, "tool_calls": calls}
    text = "\n".join(part.text for part in parts if part.text)
    files = [as_file(part.inline_data) for part in parts if part.inline_data]
    if files:
        yield {**message, "content": [{"type": "text", "text": text}, *files]}
    elif text or calls:
        yield {**message, "content": text}


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def as_file(blob: types.Blob) -> Json:
    url = f"data:{blob.mime_type};base64,{b64encode(blob.data or b'').decode()}"
    if url.startswith("data:image/"):
        return {"type": "image_url", "image_url": {"url": url}}
    return {"type": "file", "file": {"filename": blob.display_name or "file.pdf", "file_data": url}}
