"""The agent's tools: the hub's, and a shell. To add one of your own, give `LlmAgent` a function beside these."""

import asyncio
import os
import signal
from base64 import b64decode
from collections.abc import Awaitable, Callable
from contextlib import suppress
from tempfile import TemporaryFile

import mcp
from google.adk.models.llm_request import LlmRequest
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.function_tool import FunctionTool
from google.adk.tools.tool_context import ToolContext
from google.genai import types
from mcp.types import EmbeddedResource, ImageContent, ResourceLink, TextContent, TextResourceContents, Tool

MAX_OUTPUT_BYTES = 40_000


class HubTool(BaseTool):
    """ADK's `McpToolset` would show the model each result twice, and an image as base64."""

    def __init__(self, hub: mcp.Client, tool: Tool) -> None:
        super().__init__(name=tool.name, description=tool.description or "")
        self.hub = hub
        self.schema = tool.input_schema

    def _get_declaration(self) -> types.FunctionDeclaration:
        return types.FunctionDeclaration(
            name=self.name, description=self.description, parameters_json_schema=self.schema
        )

    async def run_async(self, *, args: dict[str, object], tool_context: ToolContext) -> dict[str, object]:
        try:
            result = await self.hub.call_tool(self.name, args)
        except mcp.MCPError as error:
            return {"result": f"Error: {error}"}
        texts: list[str] = []
        images: list[types.Part] = []
        for block in result.content:
            match block:
                case TextContent(text=text) | EmbeddedResource(resource=TextResourceContents(text=text)):
                    texts.append(text)
                case ResourceLink():
                    texts.append(block.uri)
                case ImageContent():
                    images.append(types.Part.from_bytes(data=b64decode(block.data), mime_type=block.mime_type))
                case _:
                    texts.append(f"[{block.type}, not shown]")
        said = ("Error: " if result.is_error else "") + ("\n".join(texts) or "Done.")
        return {"result": said, "images": images} if images else {"result": said}


async def hub_tools(hub: mcp.Client) -> list[BaseTool]:
    page = await hub.list_tools()
    tools = page.tools
    while page.next_cursor:
        page = await hub.list_tools(cursor=page.next_cursor)
        tools = tools + page.tools
    return [HubTool(hub, tool) for tool in tools]


def show_images(request: LlmRequest) -> None:
    """Not every protocol takes an image in a tool's result, so it follows as the user's."""
    contents: list[types.Content] = []
    for content in request.contents:
        parts: list[types.Part] = []
        images: list[types.Part] = []
        for part in content.parts or []:
            if (result := part.function_response) and result.parts:
                blobs = [each.inline_data for each in result.parts if each.inline_data]
                images += [types.Part(inline_data=types.Blob(data=b.data, mime_type=b.mime_type)) for b in blobs]
                part = types.Part(function_response=result.model_copy(update={"parts": None}))
            parts.append(part)
        contents.append(types.Content(role=content.role, parts=parts))
        if images:
            contents.append(types.Content(role="user", parts=[types.Part(text="The tool's images:"), *images]))
    request.contents = contents


def shell_tool(permitted: Callable[[ToolContext, str], Awaitable[bool]]) -> BaseTool:
    async def bash(command: str, tool_context: ToolContext, timeout_seconds: int = 120) -> str:
        """Runs a command in /workspace, and returns its output."""
        # Asking is how the hub learns that the turn is about to meet what the workspace holds.
        if not await permitted(tool_context, command):
            return "Error: the command was not allowed."
        return await run_command(command, timeout_seconds)

    return FunctionTool(bash)


async def run_command(command: str, limit_seconds: int) -> str:
    # A file and not a pipe, which a process in the background would hold open.
    with TemporaryFile() as output:
        process = await asyncio.create_subprocess_exec(
            "bash", "-c", command, stdin=asyncio.subprocess.DEVNULL, stdout=output, stderr=output, process_group=0
        )
        try:
            code = await asyncio.wait_for(process.wait(), limit_seconds)
            ending = f"\n[Exit code {code}]" if code else ""
        except TimeoutError:
            ending = f"\n[Stopped after {limit_seconds} seconds. Set timeout_seconds for more.]"
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
        omitted = max(0, os.fstat(output.fileno()).st_size - MAX_OUTPUT_BYTES)
        text = os.pread(output.fileno(), MAX_OUTPUT_BYTES, omitted).decode(errors="replace")
    opening = f"[The first {omitted} bytes are left out.]\n" if omitted else ""
    return opening + text + ending or "[No output]"
