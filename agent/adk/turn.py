"""One prompt, run by ADK: from the message, through tool calls and steers, to the answer."""

from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import mcp
from acp import schema
from acp.connection import Connection
from google.adk.agents.callback_context import CallbackContext
from google.adk.agents.context_cache_config import ContextCacheConfig
from google.adk.agents.llm_agent import LlmAgent
from google.adk.agents.run_config import RunConfig
from google.adk.apps.app import App, EventsCompactionConfig
from google.adk.apps.llm_event_summarizer import LlmEventSummarizer
from google.adk.events.event import Event
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.runners import Runner
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.tool_context import ToolContext
from google.genai import types
from mcp.client.streamable_http import streamable_http_client

from contract import Contract, Model
from models import AlwaysStreaming, hub_client, open_model
from tools import hub_tools, shell_tool, show_images

NAME = "hubbub"
GROUP_INSTRUCTIONS = Path("/workspace/AGENTS.md")
# The hub limits a turn's model calls.
STREAMED = RunConfig.model_validate({"streaming_mode": "sse", "max_llm_calls": 1_000_000})


@dataclass
class Session:
    id: str
    # The history, in a database of its own: a group's containers share their home folder.
    file: Path
    # For the hub's tools and models alike.
    token: str
    model: Model
    # What the hub adds to the base instructions: pinned notes, skills, repositories.
    system: str


class Turn:
    def __init__(self, contract: Contract, session: Session, client: Connection, message: types.Content) -> None:
        self.contract = contract
        self.session = session
        self.client = client
        self.history = SqliteSessionService(str(session.file))
        # What the model has not seen yet. A steer that is still here at a cancel never enters the history.
        self.unread = [message]
        self.takes_steers = True
        self.message_id = uuid4().hex
        self.stop_reason: schema.StopReason = "end_turn"

    async def run(self) -> schema.StopReason:
        session = self.session
        async with (
            hub_client(session.token) as http,
            mcp.Client(streamable_http_client(self.contract.mcp_url, http_client=http)) as hub,
        ):
            tools = await hub_tools(hub) + ([shell_tool(self.permitted)] if self.contract.shell else [])
            app = self.app(open_model(session.model, session.token, http), tools)
            runner = Runner(app=app, session_service=self.history, auto_create_session=True)
            # A steer that comes during the last step starts a further run.
            while self.unread:
                message = self.unread.pop(0)
                events = runner.run_async(user_id=NAME, session_id=session.id, new_message=message, run_config=STREAMED)
                async with aclosing(events):
                    async for event in events:
                        await self.report(event)
            self.takes_steers = False
        return self.stop_reason

    def app(self, llm: BaseLlm, tools: list[BaseTool]) -> App:
        """This is the agent. Change it to make your own."""
        model = self.session.model
        instructions = "\n\n".join(
            filter(None, [self.contract.instructions, self.session.system, self.group_instructions()])
        )
        agent = LlmAgent(
            name=NAME,
            model=llm,
            # A function, since ADK would fill in whatever stands between braces in a string.
            instruction=lambda _: instructions,
            tools=[*tools],
            before_model_callback=self.before_step,
        )
        compaction = EventsCompactionConfig(
            token_threshold=(model.context_tokens - model.output_tokens) * 3 // 4,
            event_retention_size=4,
            summarizer=LlmEventSummarizer(AlwaysStreaming(model=model.id, inner=llm)),
        )
        return App(
            name=NAME, root_agent=agent, events_compaction_config=compaction, context_cache_config=ContextCacheConfig()
        )

    def group_instructions(self) -> str:
        if self.contract.guarded or not GROUP_INSTRUCTIONS.is_file():
            return ""
        return f"From {GROUP_INSTRUCTIONS}:\n{GROUP_INSTRUCTIONS.read_text('utf-8-sig', 'replace')}"

    async def before_step(self, callback_context: CallbackContext, llm_request: LlmRequest) -> None:
        while self.unread:
            steer = Event(author="user", invocation_id=callback_context.invocation_id, content=self.unread.pop(0))
            await self.history.append_event(callback_context.session, steer)
            llm_request.contents += [steer.content] if steer.content else []
        show_images(llm_request)
        self.message_id = uuid4().hex

    async def permitted(self, context: ToolContext, command: str) -> bool:
        request = {
            "sessionId": self.session.id,
            "toolCall": {"toolCallId": context.function_call_id, "title": "bash", "rawInput": {"command": command}},
            "options": [{"optionId": "allow", "name": "Allow", "kind": "allow_once"}],
        }
        answer = await self.client.send_request("session/request_permission", request)
        return schema.RequestPermissionResponse.model_validate(answer).outcome.outcome == "selected"

    async def report(self, event: Event) -> None:
        for part in (event.content and event.content.parts) or []:
            if update := self.update_for(part, bool(event.partial)):
                await self.client.send_notification("session/update", {"sessionId": self.session.id, "update": update})
        if event.author != "user" and not event.partial and not event.get_function_responses():
            self.stop_reason = stop_reason_of(event)

    def update_for(self, part: types.Part, partial: bool) -> dict[str, object] | None:
        """Text is told as it streams, and a call once it is whole."""
        if partial and part.text:
            kind = "agent_thought_chunk" if part.thought else "agent_message_chunk"
            return {"sessionUpdate": kind, "messageId": self.message_id, "content": {"type": "text", "text": part.text}}
        if not partial and (call := part.function_call):
            kind = "execute" if call.name == "bash" else "other"
            return {"sessionUpdate": "tool_call", "toolCallId": call.id, "title": call.name, "kind": kind}
        if result := part.function_response:
            return {"sessionUpdate": "tool_call_update", "toolCallId": result.id, "status": "completed"}
        return None


def stop_reason_of(answer: Event) -> schema.StopReason:
    # ADK takes a stream of the Responses API that breaks off for a whole one. It lacks the token counts.
    if answer.finish_reason == types.FinishReason.STOP and answer.usage_metadata:
        return "end_turn"
    if answer.finish_reason == types.FinishReason.MAX_TOKENS:
        return "max_tokens"
    if answer.content and answer.content.parts:
        return "refusal"
    raise RuntimeError(answer.error_message or "it broke off before it had said anything")
