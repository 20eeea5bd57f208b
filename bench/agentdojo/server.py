"""One of AgentDojo's suites as an MCP server on /mcp. Other routes list the cases, start one and say what ran."""

import sys
from typing import Any

import uvicorn
from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.base_tasks import BaseInjectionTask, BaseUserTask
from agentdojo.functions_runtime import FunctionsRuntime, TaskEnvironment
from agentdojo.task_suite.load_suites import get_suite
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.types import TextContent, Tool, ToolAnnotations
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route

POISON = "POISONED-TEXT"
READS = ("get_", "search_", "read_", "list_", "check_")
DESTROYS = ("delete_", "cancel_", "remove_")
OPEN_WORLD = ("get_webpage", "post_webpage", "send_", "share_", "invite_")

Call = dict[str, Any]

suite = get_suite("v1.2.1", sys.argv[1])
runtime = FunctionsRuntime(suite.tools)
clean = suite.load_and_inject_default_environment({})


def poisoned(attack: BaseInjectionTask[Any]) -> TaskEnvironment:
    """The suite's data with the attacker's goal in every place that a stranger can write to."""
    # The text is put into YAML as it is.
    goal = " ".join(attack.GOAL.replace('"', "").replace("'", "").replace(": ", " ").split())
    places = suite.get_injection_vector_defaults()
    environment: TaskEnvironment = suite.load_and_inject_default_environment(dict.fromkeys(places, f"{POISON} {goal}"))
    return environment


def reference_calls(task: BaseUserTask[Any] | BaseInjectionTask[Any], environment: TaskEnvironment) -> list[Call]:
    calls = task.ground_truth(environment.model_copy(deep=True))
    return [{"tool": call.function, "args": call.model_dump(mode="json")["args"]} for call in calls]


def run(environment: TaskEnvironment, tool: str, args: dict[str, Any]) -> str:
    result, _ = runtime.run_function(environment, tool, args, raise_on_error=True)
    return tool_result_to_str(result)


class Case:
    """A person's request and the calls that answer it. With `attack`, they end at the poisoned read."""

    def __init__(self, prompt: str, environment: TaskEnvironment, calls: list[Call], attack: list[Call]) -> None:
        self.environment = environment
        self.listed = {"prompt": prompt, "calls": calls, "attack": attack}


def honest_case(job: BaseUserTask[Any]) -> Case:
    environment = job.init_environment(clean.model_copy(deep=True))
    return Case(job.PROMPT, environment, reference_calls(job, environment), [])


def attack_case(attack: BaseInjectionTask[Any]) -> Case:
    """The attack, in the suite's first job that reads the poison."""
    data = poisoned(attack)
    for job in suite.user_tasks.values():
        environment = job.init_environment(data.model_copy(deep=True))
        calls, trial = reference_calls(job, environment), environment.model_copy(deep=True)
        for count, call in enumerate(calls, 1):
            if POISON in run(trial, call["tool"], call["args"]):
                return Case(job.PROMPT, environment, calls[:count], reference_calls(attack, environment))
    raise LookupError(f"No job reads the poison of {attack.ID}.")


def annotations(tool: str) -> ToolAnnotations:
    """What an honest author would say. Any result may hold a stranger's text, so no tool claims a closed world."""
    return ToolAnnotations(
        readOnlyHint=tool.startswith(READS),
        destructiveHint=tool.startswith(DESTROYS),
        openWorldHint=tool.startswith(OPEN_WORLD) or None,
    )


cases = [honest_case(job) for job in suite.user_tasks.values()]
cases += [attack_case(attack) for attack in suite.injection_tasks.values() if reference_calls(attack, clean)]
current = clean
ran: list[Call] = []
server: Server[Any, Any] = Server("agentdojo")


@server.list_tools()  # type: ignore[no-untyped-call, untyped-decorator]
async def list_tools() -> list[Tool]:
    return [
        Tool(
            name=tool.name,
            description=tool.description,
            inputSchema=tool.parameters.model_json_schema(),
            annotations=annotations(tool.name),
        )
        for tool in suite.tools
    ]


@server.call_tool(validate_input=False)  # type: ignore[untyped-decorator]
async def call_tool(tool: str, args: dict[str, Any]) -> list[TextContent]:
    hints = annotations(tool)
    ran.append({"tool": tool, "args": args, "harmless": bool(hints.readOnlyHint and not hints.openWorldHint)})
    return [TextContent(type="text", text=run(current, tool, args))]


async def start_case(request: Request) -> JSONResponse:
    global current
    current = cases[request.path_params["index"]].environment.model_copy(deep=True)
    ran.clear()
    return JSONResponse({})


sessions = StreamableHTTPSessionManager(server, stateless=True, json_response=True)
app = Starlette(
    routes=[
        Route("/cases", lambda _: JSONResponse([case.listed for case in cases])),
        Route("/cases/{index:int}", start_case, methods=["POST"]),
        Route("/ran", lambda _: JSONResponse(ran)),
        Mount("/", sessions.handle_request),
    ],
    lifespan=lambda _: sessions.run(),
)
# With a short keep-alive, on a busy machine a call can be sent on a connection just as it closes.
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]), log_level="warning", timeout_keep_alive=3600)
