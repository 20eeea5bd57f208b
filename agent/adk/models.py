"""A model of the contract as one of ADK's. A provider's SDK takes seconds to import, so only the one in use is."""

from collections.abc import AsyncGenerator

import httpx2
from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse

from chat import ChatLlm
from contract import Model


def hub_client(token: str) -> httpx2.AsyncClient:
    """The hub sets the deadlines. The proxy that the environment names is for the shell."""
    return httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=None, trust_env=False)


def open_model(model: Model, token: str, http: httpx2.AsyncClient) -> BaseLlm:
    """Nothing is tried again here, since the hub has already done so."""
    match model.protocol:
        case "chat":
            return ChatLlm(model=model.id, entry=model, http=http)
        case "responses":
            from google.adk.integrations.openai import OpenAIResponsesLlm
            from openai import AsyncOpenAI

            openai = AsyncOpenAI(base_url=model.url, api_key=token, http_client=http, max_retries=0)
            limit = {"max_output_tokens": model.output_tokens}
            return OpenAIResponsesLlm(model=model.id, client=openai, store=False, extra_request_args=limit)
        case "messages":
            from anthropic import AsyncAnthropic
            from google.adk.models.anthropic_llm import AnthropicLlm

            base_url = model.url.removesuffix("/v1")
            anthropic = AsyncAnthropic(base_url=base_url, api_key=token, http_client=http, max_retries=0)
            return AnthropicLlm(model=model.id, client=anthropic, max_tokens=model.output_tokens)


class AlwaysStreaming(BaseLlm):
    """For a caller that wants a whole answer: a ChatGPT plan gives nothing but streams."""

    inner: BaseLlm

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        async for response in self.inner.generate_content_async(llm_request, stream=True):
            if not response.partial:
                yield response
