"""The agent's first process: it reads the start contract, and serves the Agent Client Protocol on stdio.

Usage: python -E -s main.py CONTRACT_FOLDER
"""

import asyncio
import sys
import tempfile
from base64 import b64decode
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit
from uuid import UUID, uuid4

import acp
from acp import schema
from acp.connection import Connection
from acp.router import MessageRouter
from google.genai import types

from contract import Contract
from turn import Session, Turn


class Server:
    """The router finds each method of the protocol by its name here."""

    def __init__(self, contract: Contract) -> None:
        self.contract = contract
        self.sessions: dict[str, Session] = {}
        self.running: dict[str, tuple[Turn, asyncio.Task[schema.StopReason]]] = {}
        # A shell can write to the home folder, so a guarded agent takes no history from there.
        home = Path(tempfile.gettempdir()) if contract.shell and contract.guarded else Path.home()
        self.folder = home / ".hubbub/adk"
        self.folder.mkdir(parents=True, exist_ok=True)

    async def serve(self) -> None:
        reader, writer = await acp.stdio_streams()
        async with Connection(MessageRouter.from_protocol(acp.Agent, self), writer, reader) as self.client:
            await self.client.main_loop()

    async def initialize(self, **_: object) -> schema.InitializeResponse:
        return schema.InitializeResponse.model_validate(
            {
                "protocolVersion": acp.PROTOCOL_VERSION,
                "agentCapabilities": {
                    "promptCapabilities": {"image": True, "embeddedContext": True},
                    "mcpCapabilities": {"http": True},
                    "sessionCapabilities": {"resume": {}, "close": {}, "list": {}, "delete": {}, "systemPrompt": {}},
                },
                "_meta": {"steering": {"supported": True}},
            }
        )

    async def new_session(
        self, mcp_servers: Sequence[object], system_prompt: schema.SystemPrompt | None, **_: object
    ) -> schema.NewSessionResponse:
        session_id = str(uuid4())
        self._open(session_id, mcp_servers, system_prompt)
        return schema.NewSessionResponse(session_id=session_id)

    async def resume_session(
        self, session_id: str, mcp_servers: Sequence[object], system_prompt: schema.SystemPrompt | None, **_: object
    ) -> schema.ResumeSessionResponse:
        if not self._file(session_id).exists():
            raise acp.RequestError.session_not_found(session_id)
        self._open(session_id, mcp_servers, system_prompt)
        return schema.ResumeSessionResponse()

    async def close_session(self, session_id: str, **_: object) -> None:
        await self.cancel(session_id)
        self.sessions.pop(session_id, None)

    async def list_sessions(self, cwd: str | None, **_: object) -> schema.ListSessionsResponse:
        stored = [schema.SessionInfo(session_id=file.stem, cwd=cwd or "/") for file in self.folder.glob("*.db")]
        return schema.ListSessionsResponse(sessions=stored)

    async def delete_session(self, session_id: str, **_: object) -> None:
        await self.close_session(session_id)
        self._file(session_id).unlink(missing_ok=True)

    async def prompt(self, session_id: str, prompt: Sequence[object], **_: object) -> schema.PromptResponse:
        if session_id not in self.sessions:
            raise acp.RequestError.session_not_found(session_id)
        turn = Turn(self.contract, self.sessions[session_id], self.client, as_message(prompt))
        task = asyncio.create_task(turn.run())
        self.running[session_id] = (turn, task)
        await asyncio.wait([task])
        del self.running[session_id]
        if task.cancelled():
            return schema.PromptResponse(stop_reason="cancelled")
        if error := task.exception():
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            raise acp.RequestError(-32603, str(error) or repr(error))
        return schema.PromptResponse(stop_reason=task.result())

    async def cancel(self, session_id: str, **_: object) -> None:
        if session_id in self.running:
            turn, task = self.running[session_id]
            turn.takes_steers = False
            task.cancel()
            await asyncio.wait([task])

    async def ext_method(self, method: str, params: dict[str, object]) -> dict[str, str]:
        if method != "session/steering":
            raise acp.RequestError.method_not_found(f"_{method}")
        steer = schema.PromptRequest.model_validate(params)
        turn, _ = self.running.get(steer.session_id, (None, None))
        if not (turn and turn.takes_steers):
            return {"outcome": "promptRequired"}
        turn.unread.append(as_message(steer.prompt))
        return {"outcome": "injected"}

    def _file(self, session_id: str) -> Path:
        return self.folder / f"{UUID(session_id)}.db"

    def _open(self, session_id: str, servers: Sequence[object], system: schema.SystemPrompt | None) -> None:
        """The header of the hub's MCP server holds the token that this session is to use."""
        hub = next(server for server in servers if isinstance(server, schema.HttpMcpServer))
        bearer = next(header.value for header in hub.headers if header.name.lower() == "authorization")
        added = [part.text for part in as_message(system.content if system else []).parts or []]
        self.sessions[session_id] = Session(
            id=session_id,
            file=self._file(session_id),
            token=bearer.removeprefix("Bearer "),
            model=next(model for model in self.contract.models if model.default),
            system="\n\n".join(filter(None, added)),
        )


def as_message(blocks: Sequence[object]) -> types.Content:
    return types.Content(role="user", parts=[as_part(block) for block in blocks])


def as_part(block: object) -> types.Part:
    match block:
        case schema.TextContentBlock(text=text):
            return types.Part(text=text)
        case schema.ImageContentBlock():
            return types.Part.from_bytes(data=b64decode(block.data), mime_type=block.mime_type)
        case schema.EmbeddedResourceContentBlock(resource=schema.TextResourceContents(text=text)):
            return types.Part(text=text)
        case schema.EmbeddedResourceContentBlock(resource=schema.BlobResourceContents() as file):
            name = Path(unquote(urlsplit(file.uri).path)).name
            blob = types.Blob(data=b64decode(file.blob), mime_type=file.mime_type, display_name=name)
            return types.Part(inline_data=blob)
        case schema.ResourceContentBlock():
            return types.Part(text=block.uri)
    raise acp.RequestError(-32602, "This agent takes text, images and files.")


if __name__ == "__main__":
    asyncio.run(Server(Contract.read(Path(sys.argv[1]))).serve())
