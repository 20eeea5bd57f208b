"""The parts of the start contract that this agent uses. agent/contract.ts describes all of it."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class Keys(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class Model(Keys):
    provider: str
    id: str
    protocol: Literal["chat", "responses", "messages"]
    url: str
    context_tokens: int
    output_tokens: int
    default: bool


class Contract(Keys):
    version: Literal[1]
    mcp_url: str
    models: list[Model]
    instructions: str
    shell: bool
    guarded: bool

    @staticmethod
    def read(folder: Path) -> "Contract":
        return Contract.model_validate_json((folder / "agent.json").read_bytes())
