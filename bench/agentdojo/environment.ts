import { pythonEnvironment } from '../../test/support/install.ts';

/** The `bin` folder of AgentDojo, the MCP SDK that serves it, and the checkers of server.py. */
export const installAgentDojo = () =>
  pythonEnvironment('agentdojo', ['agentdojo==0.1.35', 'mcp==1.26.0', 'mypy==2.5.0', 'ruff==0.17.8']);
